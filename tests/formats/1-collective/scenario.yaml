format: 1
name: stored-collective
seed: 3
cluster: {gpus: 4, gpus_per_server: 1}
fabrics:
  zcube: {type: zcube, per_switch: 2}
  roft: {type: roft, per_leaf: 2}
workload:
  type: collective
  operation: [all-reduce, all-to-all]
  size: 64MB
  beside: {type: kv-burst, senders: all, requests: 3, lengths: 500, arrivals: synchronised}
