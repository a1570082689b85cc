# The demo's traffic on 256 GPUs, with real packets.
# Open vSwitch cannot carry a fabric this large, so the switches are the kernel's own routing.
name: kv-burst-256
description: >-
  All 128 prefill GPUs send GLM-5 KV caches to 128 decode GPUs, in bursts, at 60% of what their
  NICs can carry. All three fabrics have the same NIC rate and the same size of switch.
engine: linux
cluster: {gpus: 256, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 32}
  roft: {type: roft, per_leaf: 16, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 16, nic_ports: 2}
workload:
  type: kv-burst
  senders: all       # senders take turns, so every one of them is used
  requests: 1024
  model: glm-5
  lengths: coding
  arrivals: synchronised
  load: 0.6
