format: 1
name: stored-moe
seed: 3
cluster: {gpus: 16, gpus_per_server: 8, nic: 3600Gbps}
fabrics:
  scale-up: {type: scale-up}
  torus: {type: torus, dims: 4x4}
workload:
  type: moe
  model: deepseek-v3
  layers: 1
  queue_pairs: 1
  study: {tpot_limits_s: [0.1], link_shares: [0.5, 1]}
