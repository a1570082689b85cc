# The demo's traffic on 4,096 GPUs, the largest fabric that real packets are sent over. All have 51.2T switches.
name: kv-burst-4096
description: >-
  All 2,048 prefill GPUs send GLM-5 KV caches to 2,048 decode GPUs, in two bursts, at 60% of what their
  NICs can carry. All three fabrics have the same NIC rate and the same size of switch.
engine: linux
cluster: {gpus: 4096, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 128}
  roft: {type: roft, per_leaf: 64, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 64, nic_ports: 2}
workload:
  type: kv-burst
  senders: all
  requests: 4096
  model: glm-5
  lengths: coding
  arrivals: synchronised
  load: 0.6
