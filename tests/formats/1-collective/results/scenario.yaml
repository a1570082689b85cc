format: 1
name: stored-collective
description: ''
seed: 3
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
  roft:
    type: roft
    per_leaf: 2
    oversubscription: 1.0
    nic_ports: 1
workload:
  type: collective
  queue_pairs: 2
  pxn: false
  hop_latency_s: 0.0
  beside:
    type: kv-burst
    queue_pairs: 2
    placement: contiguous
    model: glm-5
    cache_bits: 16
    trace_start_s: 0.0
    trace_skip: 0
    spread: false
    requests: 3
    senders:
    - all
    lengths: '500'
    arrivals: synchronised
    burst: 4.0
    load: 0.5
    decode_s: 0.0
  operation:
  - all-reduce
  - all-to-all
  size: 64000000
  iterations: 1
buffer: 4000000
scale: {}
