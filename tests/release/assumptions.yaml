# For `zcube claims`: every key of release 0.1.0's file, with values that make the run as short as it can be.
format: 1
enough: 0.667
seeds: 2
workload:
  type: serving
  model: glm-5.1
  lengths: 8000
  prefix_hits: 0.9
  prefill: {tp: 8}
clients_per_decode_instance: 1
requests_per_client: 2
least_requests: 20
mappings:
  rank0: {workload.decode.tp: 1}
nic_cap: {gpus: 16, fabric: "roft,per_leaf=2", requests_with_packets: 20}
fit: {key: workload.prefill.tokens_per_s_per_gpu, unfitted: 1500, lowest: 1400, highest: 1600}
move:
  gpus: 16
  nic: 400Gbps
  zcube: zcube,per_switch=4
  baselines: {plain: "roft,per_leaf=2"}
loads: [1]
cablings: {usual: "zcube,per_switch=4"}
sensitivity:
  one queue pair: {workload.queue_pairs: 1}
sensitivity_of:
  rank0: [plain]
collectives:
  at_16: {ZCube: "zcube,per_switch=4", ROFT: "roft,per_leaf=2,queue_pairs=1"}
  at_64: {ZCube: "zcube,per_switch=8", ROFT: "roft,per_leaf=4,queue_pairs=1", HPN: "hpn,per_leaf=8"}
switchless:
  cluster.gpus: 16
  fabrics: {up: scale-up, mesh: full-mesh}
  workload.study: {tpot_limits_s: [0.1], link_shares: [1]}
