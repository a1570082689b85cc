format: 1
name: stored-serving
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
  type: serving
  queue_pairs: 2
  placement: contiguous
  model: glm-5
  cache_bits: 16
  trace: ../trace.csv
  trace_start_s: 0.0
  trace_skip: 0
  spread: false
  requests: 12
  lengths: coding
  burst: 4.0
  load: 0.6
  prefill:
    tp: 2
    split: heads
    tokens_per_s_per_gpu: 1500.0
    chunk_tokens: 8192
    cache_per_gpu: 40000000000
  decode:
    tp: 1
    step_s: 0.025
    step_s_per_request: 0.0025
    max_batch: 256
    cache_per_gpu: 40000000000
  send: chunks
  send_cached: true
  slo:
    ttft_s: 5.0
    tpot_s: 0.05
buffer: 4000000
scale: {}
