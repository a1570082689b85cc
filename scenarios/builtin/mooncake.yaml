# KV-cache bursts, sent by the real Mooncake transfer engine over TCP. It needs `scripts/setup --mooncake`.
# For our own sender's times on the same transfers and paths: --set workload.sender=builtin
name: mooncake
description: >-
  One prefill server sends GLM-5 KV caches to one decode server through Mooncake's transfer engine,
  in bursts, at 60% of what the senders' NICs can carry. Every receiver checks its bytes.
cluster: {gpus: 16, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 4}
  roft: {type: roft, per_leaf: 2, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 2, nic_ports: 2}
workload:
  type: kv-burst
  sender: mooncake
  senders: [rank0, all]
  requests: 32
  model: glm-5
  lengths: coding
  arrivals: synchronised
  load: 0.6
