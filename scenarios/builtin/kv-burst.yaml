# The demo: the same KV-cache bursts over a ZCube and two rail-optimised fat-trees (ROFT).
name: kv-burst
description: >-
  Two prefill servers send GLM-5 KV caches to two decode servers, in bursts, at 60% of what the
  senders' NICs can carry. All three fabrics have the same NIC rate and the same size of switch.
seed: 1
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}

# The result depends on which ROFT you compare with, so both are here.
fabrics:
  zcube: {type: zcube, per_switch: 8}                   # 8 switches; two fixed paths for each pair
  roft: {type: roft, per_leaf: 4, nic_ports: 1}         # 12 switches; a 400G port for each NIC; ECMP
  roft-bonded: {type: roft, per_leaf: 4, nic_ports: 2}  # as above, with ZCube's 2×200G NIC as a bond

workload:
  type: kv-burst
  # Who sends matters as much as the fabric, so each mapping is run as a separate case.
  #   rank0: an MLA model with data-parallel decode sends everything from rank 0. On a ROFT
  #          all those senders are under one leaf.
  #   all:   every prefill GPU sends whole caches.
  senders: [rank0, all]
  requests: 200      # for each case and fabric
  model: glm-5       # 100,152 bytes a token
  lengths: coding    # median 102,000 tokens, so about 10 GB. For a real trace: --set workload.trace=FILE
  # In each burst every sender starts one transfer, each to a different receiver. A non-blocking fabric
  # would delay none of them, so any delay is caused by the fabric. With poisson or bursty arrivals, transfers
  # also queue at the NICs, which hides much of the difference between fabrics.
  arrivals: synchronised
  load: 0.6
  queue_pairs: 2     # as in Mooncake; a ZCube needs two to use both ports
