format: 1
name: stored-cases
seed: 3
cluster: {gpus: 8, gpus_per_server: 2}
fabrics:
  zcube: {type: zcube, per_switch: 4}
  roft: {type: roft, per_leaf: 2}
workload: {type: kv-burst, senders: [rank0, rank-to-rank, all], requests: 12, arrivals: bursty, load: 0.6}
