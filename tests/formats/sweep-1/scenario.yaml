format: 1
name: stored-sweep
seed: 3
cluster: {gpus: 4, gpus_per_server: 1}
engine: fluid
fabrics:
  zcube: {type: zcube, per_switch: 2}
workload: {type: kv-burst, senders: all, requests: 4}
