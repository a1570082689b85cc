# The demo's traffic on 1,024 GPUs, the size of the cluster that ZCube's authors report on, with real packets.
# Open vSwitch cannot carry a fabric this large, so the switches are the kernel's own routing.
name: kv-burst-1024
description: >-
  All 512 prefill GPUs send GLM-5 KV caches to 512 decode GPUs, in bursts, at 60% of what their
  NICs can carry. All three fabrics have the same NIC rate and the same size of switch.
engine: linux
cluster: {gpus: 1024, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 64}
  roft: {type: roft, per_leaf: 32, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 32, nic_ports: 2}
workload:
  type: kv-burst
  senders: all       # senders take turns, so every one of them is used
  requests: 2048
  model: glm-5
  lengths: coding
  arrivals: synchronised
  load: 0.6
