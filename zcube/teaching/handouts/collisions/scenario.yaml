name: collisions
fabrics:
  roft: {type: roft, per_leaf: 4}
  zcube: {type: zcube, per_switch: 8, queue_pairs: 2}   # one for each port of its NICs
workload:
  type: flows
  file: avoidable.csv
  queue_pairs: 1
  repeat: 40     # ECMP draws afresh in each round
  period_s: 5
