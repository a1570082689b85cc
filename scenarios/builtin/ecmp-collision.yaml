# Congestion that ZCube avoids. Rank 0 of each server sends to another rank of the next server. No two
# transfers share a NIC, so a non-blocking fabric would run them all at full rate.
#
# On a ROFT the four senders are on one rail, under one leaf. The leaf's four uplinks have room for all eight
# queue pairs, but ECMP chooses without looking at load. An uplink that gets three or more slows each of them.
# On the ZCube these pairs' fixed paths share no link.
name: ecmp-collision
description: Four GPUs of one rail each send 10 GB to a different GPU, at the same moment, twenty times.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 4, nic_ports: 2}
workload:
  type: flows
  file: ecmp-collision.csv
  repeat: 20     # ECMP chooses new paths in each round
  period_s: 1
