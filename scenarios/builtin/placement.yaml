# Let the scheduler help the network. A ZCube's paths are known in advance, so the scheduler can send each
# cache to a decode GPU whose paths are idle. Under ECMP they are not known, but a ROFT's scheduler can
# prefer the sender's own leaf, which needs no spine at all. Every scheduler here, the random one too, may
# choose only among decode GPUs that have room.
name: placement
description: Every prefill GPU sends, in bursts, to decode GPUs that are chosen at random or to suit the fabric.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  zcube-path-aware: {type: zcube, per_switch: 8, scheduler: path-aware}
  roft: {type: roft, per_leaf: 4}
  roft-rail-aware: {type: roft, per_leaf: 4, scheduler: rail-aware}
workload:
  type: kv-burst
  senders: all
  requests: 160
  arrivals: synchronised
  load: 0.5
  decode_slots: 3   # caches that a decode GPU has room for
  decode_s: 0.7     # how long a cache keeps its slot after it has arrived
