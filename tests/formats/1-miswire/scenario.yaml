format: 1
name: stored-miswire
seed: 3
cluster: {gpus: 8, gpus_per_server: 2}
fabrics:
  zcube:
    type: zcube
    per_switch: 4
    miswire: [{swap: [leaf1-eth2, leaf1-eth5]}, {unplug: leaf4-eth6}]
workload: {type: flows, file: flows.csv}
