format: 1
name: stored-cases
description: ''
seed: 3
engine: fluid
cluster:
  gpus: 8
  gpus_per_server: 2
  nic: 400 Gb/s
  nvlink: 3.6 Tb/s
fabrics:
  zcube:
    type: zcube
    per_switch: 4
    planes: 1
    levels: 2
  roft:
    type: roft
    per_leaf: 2
    oversubscription: 1.0
    nic_ports: 1
workload:
  type: kv-burst
  queue_pairs: 2
  placement: contiguous
  model: glm-5
  cache_bits: 16
  trace_start_s: 0.0
  trace_skip: 0
  spread: false
  requests: 12
  senders:
  - rank0
  - rank-to-rank
  - all
  lengths: coding
  arrivals: bursty
  burst: 4.0
  load: 0.6
  decode_s: 0.0
buffer: 4000000
scale: {}
