format: 1
name: stored
description: ''
seed: 3
engine: ovs
cluster:
  gpus: 4
  gpus_per_server: 1
  nic: 400 Gb/s
  nvlink: 3.6 Tb/s
fabrics:
  zcube:
    type: zcube
    per_switch: 2
    cables: 1
    cable_rate: 200 Gb/s
  roft:
    type: roft
    per_leaf: 2
    oversubscription: 2.0
    nic_ports: 2
workload:
  type: kv-burst
  queue_pairs: 2
  requests: 4
  senders:
  - all
  placement: contiguous
  model: glm-5
  lengths: '100000'
  trace_skip: 0
  arrivals: synchronised
  burst: 4.0
  load: 0.5
buffer: 1000000
scale:
  rate: 20000.0
  stretch: 1.0
