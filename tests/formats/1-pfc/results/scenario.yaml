format: 1
name: stored-pfc
description: ''
seed: 3
engine: ovs
cluster:
  gpus: 4
  gpus_per_server: 1
  nic: 400 Gb/s
  nvlink: 3.6 Tb/s
fabrics:
  zcube:
    type: zcube
    per_switch: 2
    planes: 1
    levels: 2
  roft:
    type: roft
    per_leaf: 2
    oversubscription: 2.0
    nic_ports: 1
workload:
  type: flows
  queue_pairs: 2
  file: ../flows.csv
  repeat: 1
buffer: 4000000
scale:
  rate: 40000.0
  stretch: 4.0
pfc: true
events:
- at_s: 0.05
  down: g1-eth0
- at_s: 0.1
  up: g1-eth0
