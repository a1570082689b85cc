format: 1
name: stored-events
seed: 3
cluster: {gpus: 8, gpus_per_server: 2}
fabrics:
  zcube: {type: zcube, per_switch: 4}
  roft: {type: roft, per_leaf: 2}
workload: {type: flows, file: flows.csv}
events:
  - {at_s: 0.02, slow: g1-eth0, rate: 100G}
  - {at_s: 0.1, down: leaf1}
  - {at_s: 0.25, up: leaf1}
  - {at_s: 0.9, down: g7-eth0}
