# Needs --plugin dragonfly.py.
name: dragonfly
description: A Dragonfly against ZCube, each of eight switches, with and without a scheduler.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  dragonfly: {type: dragonfly, groups: 4, per_group: 2}
  dragonfly-scheduled: {type: dragonfly, groups: 4, per_group: 2, scheduler: quiet-and-near}
workload:
  type: kv-burst
  senders: all
  requests: 64
  lengths: 2000
  load: 0.3
