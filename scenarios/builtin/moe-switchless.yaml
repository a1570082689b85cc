name: moe-switchless
description: >
  Which fabric decodes the most tokens for a dollar? Each fabric's exchanges are played, and then scaled to
  the largest batch that meets each limit on the time per output token. GPUs, link rates
  and prices come from the hardware file.
engine: fluid
cluster: {gpus: 64, gpus_per_server: 8, nic: 3600Gbps}
fabrics:
  scale-up-64: {type: scale-up}
  scale-out-64: {type: scale-out, nic: 400Gbps}
  torus-64: {type: torus, dims: 4x4x4}
  full-mesh-64: {type: full-mesh, dims: 4x4x4}
  scale-up-256: {type: scale-up, gpus: 256}
  scale-out-256: {type: scale-out, gpus: 256, nic: 400Gbps}
  torus-256: {type: torus, gpus: 256, dims: 8x8x4}
  full-mesh-256: {type: full-mesh, gpus: 256, dims: 8x8x4}
workload:
  type: moe
  model: deepseek-v3
  context_tokens: 4096
  hop_latency_s: 0.000001
  layers: 1
  queue_pairs: 1
  study:
    tpot_limits_s: [0.02, 0.05, 0.1]
