# Stands in for the hypervisors in test_vagrantfile.py. `up` gets the box as every provider does, and starts nothing.
RbConfig::CONFIG["host_cpu"] = ENV.fetch("TEST_HOST_CPU")

class StandInProvider < Vagrant.plugin("2", :provider)
  def initialize(machine)
    @machine = machine
  end

  def state
    id = @machine.id ? :running : :not_created
    Vagrant::MachineState.new(id, id.to_s, id.to_s)
  end

  def action(_name)
    Vagrant::Action::Builder.new.tap do |steps|
      steps.use Vagrant::Action::Builtin::HandleBox unless @machine.id
      steps.use Vagrant::Action::Builtin::BoxCheckOutdated
      steps.use ->(env) { report(env[:machine]) }
    end
  end

  def report(machine)
    settings = machine.provider_config.instance_variables_hash.slice("customizations", "privileged", "create_args", "build_args")
    File.write("started.json", JSON.generate(provider: machine.provider_name, box: machine.box&.name,
                                             ssh: machine.config.ssh.extra_args, **settings))
  end
end

Class.new(Vagrant.plugin("2")) do
  name "stand-in providers"
  %i[virtualbox libvirt parallels vmware_desktop docker].each do |key|
    installed = ENV.fetch("TEST_PROVIDERS").split.include?(key.to_s)
    stand_in = Class.new(StandInProvider) { define_singleton_method(:usable?) { |_ = false| installed } }
    provider(key, box_optional: key == :docker) { stand_in }
  end
end
