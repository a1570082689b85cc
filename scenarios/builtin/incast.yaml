# Congestion that no fabric avoids. Eight GPUs send to g31 at once, so its NIC is the bottleneck and
# every transfer takes about eight times as long as it would alone. Expect a mean equal to the ideal
# on ZCube and ROFT, and the deepest queue on the last hop. The bonded ROFT does no better: its leaf
# seldom splits the sixteen queue pairs evenly over the two ports.
name: incast
description: Eight GPUs send 2 GB each to one GPU, at the same moment.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 4, nic_ports: 2}
workload:
  type: flows
  file: incast.csv
  repeat: 5      # ECMP chooses new paths in each round
  period_s: 1
