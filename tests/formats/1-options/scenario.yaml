format: 1
name: stored-options
seed: 3
cluster: {gpus: 4, gpus_per_server: 1}
pfc: true
thresholds: {xoff: 45kB, xon: 18kB}
fabrics:
  zcube: {type: zcube, per_switch: 2, scheduler: path-aware, events: [{at_s: 0.05, slow: g0-eth0, rate: 100G}]}
  roft: {type: roft, per_leaf: 2, oversubscription: 2, policy: adaptive, queue_pairs: 4}
workload: {type: kv-burst, senders: [all], requests: 4, lengths: 100000, arrivals: synchronised, load: 0.1, decode_slots: 2}
scale: {rate: 40000, stretch: 2}
