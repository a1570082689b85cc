# The experiment that most papers on datacentre transport show: flows of very different sizes, from the
# web-search distribution, arriving at random. The report plots slowdown by flow size.
# Small flows feel queues and latency, which only the roce engine models in real units.
name: web-search
description: Web-search flows between random GPUs, at 30% of what their NICs can carry.
engine: roce
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 4, nic_ports: 2}
workload:
  type: random-flows
  sizes: web-search
  load: 0.3
  flows: 5000
