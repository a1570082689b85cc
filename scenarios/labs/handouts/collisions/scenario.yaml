name: collisions
fabrics:
  roft: {type: roft, per_leaf: 4, queue_pairs: 1}
  zcube: {type: zcube, per_switch: 8}
workload:
  type: flows
  file: avoidable.csv
  repeat: 40     # ECMP draws afresh in each round
  period_s: 5
