format: 1
name: stored-options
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
    scheduler: path-aware
    events:
    - at_s: 0.05
      slow: g0-eth0
      rate: 100 Gb/s
  roft:
    type: roft
    queue_pairs: 4
    per_leaf: 2
    oversubscription: 2.0
    nic_ports: 1
    policy: adaptive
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
  load: 0.1
  decode_slots: 2
  decode_s: 0.0
buffer: 4000000
scale:
  rate: 40000.0
  stretch: 2.0
pfc: true
thresholds:
  xoff: 45000
  xon: 18000
  headroom: 90000
  ecn: 36000
