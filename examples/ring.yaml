# A program of your own as the workload: ring.py on eight GPUs, each sending to a GPU of another server and rail.
name: ring
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4}
scale: {rate: 40000}   # so each NIC runs at 10 Mb/s
workload:
  type: program
  file: ring.py
  gpus: [g0, g9, g16, g25, g2, g11, g18, g27]
