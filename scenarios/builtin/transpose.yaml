# Where ZCube loses. Write a GPU's index as 8a + b; it sends to 8b + a. Every GPU sends once and
# receives once, so a non-blocking fabric would run all 56 transfers at full rate.
#
# On ZCube(8,2) the seven senders of one switch all have their receivers on one other switch, and
# fixed paths offer no other way: one 200G link is offered seven times its rate. A ROFT spreads the same
# transfers over its spines. It takes more hardware to do so: at 64 GPUs its spines need twice the
# ports of the other switches here.
name: transpose
description: The transpose permutation on 64 GPUs, 1 GB a transfer.
cluster: {gpus: 64, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 4, nic_ports: 2}
workload:
  type: flows
  file: transpose.csv
