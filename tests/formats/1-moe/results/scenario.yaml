format: 1
name: stored-moe
description: ''
seed: 3
engine: fluid
cluster:
  gpus: 16
  gpus_per_server: 8
  nic: 3.6 Tb/s
  nvlink: 3.6 Tb/s
fabrics:
  scale-up:
    type: scale-up
    per_leaf: 72
  torus:
    type: torus
    dims:
    - 4
    - 4
workload:
  model: deepseek-v3
  cache_bits: 16
  type: moe
  queue_pairs: 1
  pxn: true
  hop_latency_s: 1.0e-06
  batch: 64
  context_tokens: 4096
  layers: 1
  skew: 0.0
  overlap: false
  study:
    tpot_limits_s:
    - 0.1
    link_shares:
    - 0.5
    - 1.0
buffer: 4000000
scale: {}
