format: 1
name: stored-events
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
  type: flows
  queue_pairs: 2
  file: ../flows.csv
  repeat: 1
buffer: 4000000
scale: {}
events:
- at_s: 0.02
  slow: g1-eth0
  rate: 100 Gb/s
- at_s: 0.1
  down: leaf1
- at_s: 0.25
  up: leaf1
- at_s: 0.9
  down: g7-eth0
