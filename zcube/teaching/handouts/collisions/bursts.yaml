name: bursts
description: Twenty times over, every GPU of two servers sends to its own GPU in the other two.
fabrics:
  roft: {type: roft, per_leaf: 4}
workload: {type: kv-burst, senders: all, arrivals: synchronised, lengths: 10000, load: 0.1, requests: 320, queue_pairs: 1}
