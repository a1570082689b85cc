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

  # The environment stays off the shared folder, which may not hold symbolic links. The script is read
  # through tr in case the clone was checked out with Windows line endings.
  config.vm.provision "shell", inline: <<~'SHELL'.delete("\r")
    set -e
    export ZCUBE_VENV=/opt/zcube
    bash -c "$(tr -d '\r' < /vagrant/scripts/setup)" /vagrant/scripts/setup --link
    printf 'export ZCUBE_VENV=/opt/zcube\n[ "$PWD" != "$HOME" ] || cd /vagrant\n' > /etc/profile.d/zcube.sh
    echo 'Defaults env_keep += "ZCUBE_VENV"' > /etc/sudoers.d/zcube
    chmod 440 /etc/sudoers.d/zcube
  SHELL
end
