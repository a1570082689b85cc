format: 1
name: stored-miswire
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
    miswire:
    - swap:
      - leaf1-eth2
      - leaf1-eth5
    - unplug: leaf4-eth6
workload:
  type: flows
  queue_pairs: 2
  file: ../flows.csv
  repeat: 1
buffer: 4000000
scale: {}
