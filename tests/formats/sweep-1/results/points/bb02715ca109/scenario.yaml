format: 1
name: stored-sweep
description: ''
seed: 4
engine: fluid
cluster:
  gpus: 4
  gpus_per_server: 1
  nic: 400 Gb/s
  nvlink: 3.6 Tb/s
fabrics:
  zcube:
    type: zcube
    per_switch: 2
    planes: 1
    levels: 2
workload:
  type: kv-burst
  queue_pairs: 2
  placement: contiguous
  model: glm-5
  cache_bits: 16
  trace_start_s: 0.0
  trace_skip: 0
  spread: false
  requests: 4
  senders:
  - all
  lengths: coding
  arrivals: poisson
  burst: 4.0
  load: 0.9
  decode_s: 0.0
buffer: 4000000
scale: {}
