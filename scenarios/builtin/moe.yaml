name: moe
description: One layer of DeepSeek-V3's experts on 64 GPUs that each have 450 GB/s, with and without switches.
cluster: {gpus: 64, nic: 3600Gbps}
fabrics:
  torus: {type: torus, dims: 4x4x4}
  full-mesh: {type: full-mesh, dims: 4x4x4}
  scale-up: {type: scale-up}
workload: {type: moe, model: deepseek-v3, batch: 64, layers: 1, queue_pairs: 1}
