# A VM with zcube on its path: vagrant up, then vagrant ssh -c 'sudo zcube run kv-burst'.
# The clone is shared as /vagrant, where a login begins, so results appear on the host.
cpus = Integer(ENV.fetch("ZCUBE_CPUS", 2))
memory_mb = Integer(ENV.fetch("ZCUBE_MEMORY_MB", 4096))

Vagrant.configure("2") do |config|
  config.vm.box = ENV.fetch("ZCUBE_BOX", "bento/debian-12")
  config.vm.box_url = ENV["ZCUBE_BOX_URL"] if ENV["ZCUBE_BOX_URL"]
  config.vm.hostname = "zcube"

  %w[virtualbox libvirt parallels vmware_desktop].each do |name|
    config.vm.provider name do |provider|
      provider.cpus = cpus
      provider.memory = memory_mb
    end
  end

  config.vm.provider "virtualbox" do |provider|
    provider.customize ["modifyvm", :id, "--ioapic", "on"] # without this, the VM has only one CPU
  end

  config.vm.provider "libvirt" do |provider, override|
    if ENV.fetch("ZCUBE_LIBVIRT_DRIVER", File.exist?("/dev/kvm") ? "kvm" : "qemu") == "qemu"
      provider.driver = "qemu" # software emulation: it works anywhere, and is some twenty times slower
      provider.cpu_mode = "custom"
      provider.cpu_model = "Nehalem"
      provider.cpu_fallback = "allow"
      override.vm.boot_timeout = 1200
    end
    # The libvirt plug-in's default way to share a folder needs an NFS server on the host.
    provider.memorybacking :source, type: "memfd"
    provider.memorybacking :access, mode: "shared"
    override.vm.synced_folder ".", "/vagrant", type: ENV.fetch("ZCUBE_SHARE", "virtiofs")
  end

  # The environment stays off the shared folder, which may not hold symbolic links. The script is read
  # through tr in case the clone was checked out with Windows line endings.
  config.vm.provision "shell", inline: <<~'SHELL'.delete("\r")
    ZCUBE_VENV=/opt/zcube bash -c "$(tr -d '\r' < /vagrant/scripts/setup)" /vagrant/scripts/setup --vm
  SHELL
end
