format: 1
name: stored-serving
seed: 3
cluster: {gpus: 8, gpus_per_server: 2}
fabrics:
  zcube: {type: zcube, per_switch: 4}
  roft: {type: roft, per_leaf: 2}
workload:
  type: serving
  trace: trace.csv
  requests: 12
  load: 0.6
  prefill: {tp: 2}
  decode: {tp: 1}
  slo: {ttft_s: 5, tpot_s: 0.05}
