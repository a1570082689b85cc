name: miswired
description: >
  An installer has made three mistakes. The controller finds them by LLDP and says how to fix them,
  and then a burst runs on the repaired fabric.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube:
    type: zcube
    per_switch: 8
    miswire:
      - {swap: [leaf1-eth2, leaf1-eth5]}
      - {move: leaf3-eth7, to: 14}
      - {unplug: leaf6-eth10}
workload:
  type: flows
  file: incast.csv
