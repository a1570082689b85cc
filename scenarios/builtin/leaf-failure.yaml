# A leaf fails permanently, halfway through the third of six rounds. On both fabrics g0 and g8 are plugged
# into it, and g2 and g11 are not.
#
# A ZCube's NIC has its second port on another switch, so g0 and g8 continue at half their rate: 400 ms a
# transfer instead of 200. A ROFT's NIC is connected to only one leaf, so they are cut off. A bond to the same
# leaf does not help. To repair the leaf, add {at_s: 2.2, up: leaf1}: the ROFT's transfers then wait for it.
name: leaf-failure
description: Four GPUs send 10 GB each, every half second. After 1.1 s the switch leaf1 fails.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4, nic_ports: 1}
  roft-bonded: {type: roft, per_leaf: 4, nic_ports: 2}
workload:
  type: flows
  file: leaf-failure.csv
  repeat: 6
  period_s: 0.5
events:
  - {at_s: 1.1, down: leaf1}
