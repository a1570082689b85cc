format: 1
name: stored-pfc
seed: 3
cluster: {gpus: 4, gpus_per_server: 1}
pfc: true
fabrics:
  zcube: {type: zcube, per_switch: 2}
  roft: {type: roft, per_leaf: 2, oversubscription: 2}
workload: {type: flows, file: flows.csv}
events:
  - {at_s: 0.05, down: g1-eth0}
  - {at_s: 0.1, up: g1-eth0}
scale: {rate: 40000, stretch: 4}
