format: 1
name: stored
seed: 3
cluster: {gpus: 4, gpus_per_server: 1, nic: 400Gbps, nvlink: 450GB/s}
fabrics:
  zcube: {type: zcube, per_switch: 2, cables: 1, cable_rate: 200Gbps}
  roft: roft,per_leaf=2,nic_ports=2,oversubscription=2
workload: {type: kv-burst, senders: [all], requests: 4, lengths: 100000, arrivals: synchronised}
buffer: 1MB
scale: {rate: 20000, stretch: 1}
