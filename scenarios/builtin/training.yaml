name: training
description: >
  Collectives on 16 GPUs, where the ZCube paper finds a tie if the ROFT's routes never collide,
  and on 64, where ECMP makes the ROFT's all-to-all collide.
engine: linux   # ovs is much slower at 64 GPUs
cluster: {gpus: 16, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  # NCCL gives a connection one queue pair for each port of the NIC.
  zcube-16: {type: zcube, per_switch: 4}
  roft-16: {type: roft, per_leaf: 2, policy: static, queue_pairs: 1}
  zcube-64: {type: zcube, gpus: 64, per_switch: 8}
  roft-64: {type: roft, gpus: 64, per_leaf: 4, policy: ecmp, queue_pairs: 1}
workload:
  type: collective
  operation: [all-reduce, all-to-all]
  size: 64MB
  pxn: false           # with PXN, traffic stays on its rail, and little of it is routed by ECMP
  servers_at_once: 1   # sending to all seven at once collides less, but the sockets need over 1 GB of kernel memory
