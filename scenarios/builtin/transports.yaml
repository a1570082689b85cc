# A ROFT at its best. Under ECMP it suffers from collisions, and better load balancing removes them:
#
#   ecmp      each queue pair takes a random uplink, whatever its load
#   spray     a transfer is cut into a slice for every path, as multipath transports do
#   adaptive  each queue pair takes the path that is least loaded as the transfer starts
#
# The ROFT still needs more hardware. Each ROFT here has 12 switches and the ZCube 8, all of the same capacity.
name: transports
description: Every prefill GPU sends, in bursts, over a ZCube and over a ROFT with three kinds of load balancing.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft-ecmp: {type: roft, per_leaf: 4, policy: ecmp}
  roft-spray: {type: roft, per_leaf: 4, policy: spray}
  roft-adaptive: {type: roft, per_leaf: 4, policy: adaptive}
workload:
  type: kv-burst
  senders: [rank0, all]
  requests: 96
  arrivals: synchronised
  load: 0.6
