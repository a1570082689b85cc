# Everything that `zcube claims` assumes about Z.ai's serving cluster. None of it is fitted to a published result,
# apart from the one parameter under `fit`. To try your own: zcube claims --assumptions FILE
format: 1

# A published change counts as reached if ours goes the same way, is at least this share of it, and has a 95%
# interval that excludes zero.
enough: 0.667
seeds: 3

# Z.ai publishes the model, the kind of traffic and the prefix hit rate. The other values are our assumptions.
workload:
  type: serving
  model: glm-5.1
  cache_bits: 16
  lengths: coding            # Z.ai reports a mean above 70,000 tokens; these have a median of 102,000
  prefix_hits: 0.9           # as Z.ai tests
  placement: contiguous      # and as many prefill servers as decode servers; neither is published
  send: chunks               # as SGLang does
  send_cached: true          # SGLang's default
  queue_pairs: 2             # Mooncake's default
  prefill: {tp: 8, chunk_tokens: 8192, cache_per_gpu: 40GB}
  decode: {step_s: 0.025, step_s_per_request: 0.0025, cache_per_gpu: 40GB}

# A closed loop, since throughput is only defined when a cluster has all the work that it can take.
# Four clients for each data-parallel GPU make 32 for each server, the load at which GLM-5's decode rate is published.
clients_per_decode_instance: 4
requests_per_client: 3       # half of all requests are then the warm-up
least_requests: 2000

# Which GPUs send the KV cache. The first mapping is the usual way to serve an MLA model, and is used for the fit.
mappings:
  rank0: {workload.decode.tp: 1}
  rank-to-rank: {workload.decode.tp: 8}
  all: {workload.decode.tp: 1, workload.prefill.split: layers}

# The experiment on 32 GPUs. Only the NICs are capped.
nic_cap:
  gpus: 32
  fabric: roft,per_leaf=4,uplink_rate=400Gbps
  requests_with_packets: 256

# The one fitted parameter: prefill's speed, which is derived and not published. It is fitted to the gain in
# throughput alone, so the fall in TTFT is a test.
fit: {key: workload.prefill.tokens_per_s_per_gpu, unfitted: 1500, lowest: 375, highest: 6000}

# The move from ROFT to ZCube. All of these use the same 25.6T switch.
move:
  gpus: 1024
  nic: 400Gbps
  zcube: zcube,per_switch=64
  baselines:
    ROFT 1×400G: roft,per_leaf=32,nic_ports=1
    ROFT 2×200G: roft,per_leaf=32,nic_ports=2

# The map of wins and losses compares ZCube with each baseline at each of these loads and cablings.
loads: [1, 2, 4]             # clients for each decode instance
cablings:
  2×400G: zcube,per_switch=64
  1×800G: zcube,per_switch=64,cables=1
  half-size switches: zcube,per_switch=32

# Each of these is changed in turn. Everything else, including the fitted value, stays the same.
# `roft.` sets a key of both baselines, and `prefill_share` the share of the servers that prefill.
sensitivity:
  cache at 8 bits: {workload.cache_bits: 8}
  prompts of 70,000 tokens: {workload.lengths: 70000}
  answers of 100 tokens: {workload.output_lengths: 100}
  answers of 1,000 tokens: {workload.output_lengths: 1000}
  80% prefix hits: {workload.prefix_hits: 0.8}
  95.7% prefix hits: {workload.prefix_hits: 0.957}
  pools interleaved: {workload.placement: interleaved}
  a quarter prefill: {prefill_share: 0.25}
  three quarters prefill: {prefill_share: 0.75}
  sent after prefill: {workload.send: after-prefill}
  cached prefix not sent: {workload.send_cached: false}
  1 queue pair: {workload.queue_pairs: 1}
  8 queue pairs: {workload.queue_pairs: 8}
  prefill tp of 4: {workload.prefill.tp: 4}
  chunks of 2,048 tokens: {workload.prefill.chunk_tokens: 2048}
  prefill cache of 21 GB: {workload.prefill.cache_per_gpu: 21GB}
  decode cache of 80 GB: {workload.decode.cache_per_gpu: 80GB}
  decode twice as fast: {workload.decode.step_s: 0.0125, workload.decode.step_s_per_request: 0.00125}
  2 clients an instance: {clients_per_decode_instance: 2}
  ROFT oversubscribed 2:1: {roft.oversubscription: 2}
  ROFT oversubscribed 4:1: {roft.oversubscription: 4}
sensitivity_of:              # the mappings that the changes are tried with, and the baselines for each
  rank0: [ROFT 1×400G, ROFT 2×200G]
  rank-to-rank: [ROFT 2×200G]

# The ZCube paper gives its fabrics at 16 GPUs. At 64, these all have leaves of 3.2T. NCCL gives a connection one
# queue pair for each port of the NIC.
collectives:
  at_16:
    ZCube: zcube,per_switch=4
    ROFT: roft,per_leaf=2,queue_pairs=1
  at_64:
    ZCube: zcube,per_switch=8
    ROFT: roft,per_leaf=4,queue_pairs=1
    HPN: hpn,per_leaf=8
  # The all-to-all on 64 GPUs is repeated on the roce engine with each of these. The paper's settings are not published.
  on_roce:
    connectx: {roce.profile: connectx}
    hpcc: {roce.profile: hpcc}
    simai: {roce.profile: simai}
    PFC alone: {roce.profile: hpcc, congestion_control: none}

# Changes to the scenario moe-switchless, as --set takes them. Its own assumptions are in traffic/workloads/moe/hardware.yaml.
switchless: {}
