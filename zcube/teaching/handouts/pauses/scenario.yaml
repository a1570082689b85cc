name: pauses
engine: linux
cluster: {gpus: 16, gpus_per_server: 4, nic: 400Gbps}
fabrics:
  lossless: {type: zcube, per_switch: 4, pfc: true}
  lossy: {type: zcube, per_switch: 4}
workload: {type: flows, file: flows.csv}
congestion_control: none
buffer: 16MB
scale: {rate: 40000, stretch: 20}
