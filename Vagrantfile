# A VM or a container with zcube on its path: vagrant up, then vagrant ssh -c 'sudo zcube run kv-burst'.
# The clone is shared as /vagrant, where a login begins, so results appear on the host. See docs/vm.md.
require "digest"

clone = __dir__
settings = ENV.select { |name, value| name.start_with?("ZCUBE_") && !value.empty? }
cpus = Integer(settings.fetch("ZCUBE_CPUS", 2))
memory_mb = Integer(settings.fetch("ZCUBE_MEMORY_MB", 4096))
vm_providers = %w[virtualbox libvirt parallels vmware_desktop]
machine_folder = File.expand_path("#{ENV.fetch("VAGRANT_DOTFILE_PATH", ".vagrant")}/machines/default", clone)

# Vagrant keeps a box under its name, and does not look at the URL again. So each URL gets a name of its own.
# No name has a slash unless the user wrote it: Vagrant looks for such names in the public registry.
box_for = lambda do |provider|
  name, url = settings.values_at("ZCUBE_BOX", "ZCUBE_BOX_URL")
  built = File.join(clone, "zcube-#{provider}.box") # by scripts/build-box
  if name
    { name: name, url: url }
  elsif url
    { name: "zcube-#{Digest::SHA256.hexdigest(url)[0, 8]}", url: url }
  elsif File.file?(built)
    { name: "zcube", url: built }
  elsif provider == "virtualbox" && !RbConfig::CONFIG["host_cpu"].match?(/arm|aarch/)
    { name: "zcube-ubuntu-22.04",
      url: "https://cloud-images.ubuntu.com/jammy/current/jammy-server-cloudimg-amd64-vagrant.box" }
  end
end

no_box_message = lambda do |provider|
  choices = ["Use a container, which needs no box: vagrant up --provider docker"]
  if %w[virtualbox libvirt].include?(provider)
    choices << "For an amd64 host, build a box on Debian or Ubuntu: sudo scripts/build-box #{provider}"
  end
  choices << "Name a Debian or Ubuntu box that `vagrant box list` shows: ZCUBE_BOX=NAME vagrant up"
  choices << "Give the URL or the file of such a box: ZCUBE_BOX_URL=URL vagrant up"
  choices << "Make a Debian or Ubuntu VM yourself, copy the clone in, and run: sudo scripts/setup --vm"
  "There is no default box for #{provider} on this machine. Do one of these (docs/vm.md has more):\n" +
    choices.map { |choice| "  - #{choice}" }.join("\n")
end

Vagrant.configure("2") do |config|
  config.vm.box = settings.fetch("ZCUBE_BOX", "zcube")
  config.vm.box_check_update = false # a box that came from the registry would be looked up there at each start
  config.vm.hostname = "zcube"
  # The view listens only on the guest's loopback, which a provider's own port forwarding cannot reach. So
  # `vagrant ssh` forwards its port, to the host's loopback.
  config.ssh.extra_args = ["-L", "127.0.0.1:8765:127.0.0.1:8765"]

  # A bare `vagrant up` takes the first provider named here that is installed.
  with_box, without_box = vm_providers.partition(&box_for)
  [*with_box, "docker", *without_box].each { |name| config.vm.provider name }

  vm_providers.each do |name|
    config.vm.provider name do |provider, override|
      provider.cpus = cpus
      provider.memory = memory_mb
      next if File.exist?("#{machine_folder}/#{name}/id") # Vagrant remembers the box of a VM that exists

      if (box = box_for.call(name))
        override.vm.box = box[:name]
        override.vm.box_url = box[:url] if box[:url]
      else
        override.trigger.before :up do |trigger|
          trigger.name = "Look for a box"
          trigger.ruby { |_, machine| abort no_box_message.call(name) unless machine.box }
        end
      end
    end
  end

  config.vm.provider "virtualbox" do |provider|
    provider.customize ["modifyvm", :id, "--ioapic", "on"] # without this, the VM has only one CPU
  end

  config.vm.provider "libvirt" do |provider, override|
    if settings.fetch("ZCUBE_LIBVIRT_DRIVER", File.exist?("/dev/kvm") ? "kvm" : "qemu") == "qemu"
      provider.driver = "qemu" # software emulation: it works anywhere, and is some twenty times slower
      provider.cpu_mode = "custom"
      provider.cpu_model = "Nehalem"
      provider.cpu_fallback = "allow"
      override.vm.boot_timeout = 1200
    end
    # The libvirt plug-in's default way to share a folder needs an NFS server on the host.
    provider.memorybacking :source, type: "memfd"
    provider.memorybacking :access, mode: "shared"
    override.vm.synced_folder ".", "/vagrant", type: settings.fetch("ZCUBE_SHARE", "virtiofs")
  end

  config.vm.provider "docker" do |provider, override|
    override.vm.box = nil
    override.vm.post_up_message = "This is a privileged container, not a VM: root in it has root's power over Docker's host."
    provider.build_dir = clone
    provider.has_ssh = true
    provider.privileged = true # an emulation makes namespaces, mounts /proc and /sys, and opens /dev/net/tun
    provider.create_args = ["--init"]
    provider.create_args += ["--cpus", cpus.to_s] if settings.key?("ZCUBE_CPUS")
    provider.create_args += ["--memory", "#{memory_mb}m"] if settings.key?("ZCUBE_MEMORY_MB")

    arguments = { SSH_KEY: Vagrant.source_root.join("keys/vagrant.pub").readlines(chomp: true).first }
    arguments[:BASE_IMAGE] = settings["ZCUBE_BASE_IMAGE"] if settings.key?("ZCUBE_BASE_IMAGE")
    # A shared folder keeps its owner's numbers, so the container's user takes them. On Windows they are 0.
    owner = File.stat(clone)
    arguments.update(USER_ID: owner.uid, GROUP_ID: owner.gid) unless owner.uid.zero?
    provider.build_args = arguments.flat_map { |name, value| ["--build-arg", "#{name}=#{value}"] }
  end

  # The environment stays off the shared folder, which may not hold symbolic links. The script is read
  # through tr in case the clone was checked out with Windows line endings.
  config.vm.provision "shell", inline: <<~'SHELL'.delete("\r")
    ZCUBE_VENV=/opt/zcube bash -c "$(tr -d '\r' < /vagrant/scripts/setup)" /vagrant/scripts/setup --vm
  SHELL
end
