# What DCQCN does to an incast, and how much that depends on its settings. Four GPUs send to g0, and two more join
# them 4 ms later. Every fabric here is the same ZCube, so only the NICs' and switches' settings differ:
#
#   connectx   the NIC vendor's defaults: it marks early and cuts hard, then recovers slowly
#   hpcc       deeper thresholds and faster recovery
#   simai      a window keeps the queue short, so it seldom has to cut
#   paper      the settings of the DCQCN paper, which were chosen for 40 Gb/s
#   pfc-only   no rate control: the link stays full, and so does the buffer
#
# The report plots each one's queue beside its senders' rates. To try a value of your own: --set roce.kmin=400kB
name: dcqcn
description: An incast on one ZCube, under four profiles of DCQCN and under PFC alone.
engine: roce
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  connectx: {type: zcube, per_switch: 8, roce: {profile: connectx}}
  hpcc: {type: zcube, per_switch: 8, roce: {profile: hpcc}}
  simai: {type: zcube, per_switch: 8, roce: {profile: simai}}
  paper: {type: zcube, per_switch: 8, roce: {profile: paper}}
  pfc-only: {type: zcube, per_switch: 8, congestion_control: none}
congestion_control: dcqcn
workload:
  type: flows
  file: dcqcn.csv
