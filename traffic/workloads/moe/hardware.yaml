# What workload `moe` assumes about GPUs and prices. The values used by the paper on switchless fabrics are unknown
# to us, and none of these was chosen to match its results. To use yours, edit a copy and set workload.hardware to it.
format: 1

# workload.gpu picks one of these. To describe another generation, add a block.
gpus:
  h100:
    tflops: 1979         # dense, at 8 bits: the SXM data sheet. Attention runs at 16 bits, and so at half of this
    memory: 80GB         # the data sheet
    memory_rate: 3.35TB/s
    link: 450GB/s        # each way, over all of a GPU's own links: NVLink 4
    nic: 400Gbps
    usd: 35000           # assumed: with its share of a server, and without any network
  next:                  # assumed throughout: a generation that about doubles everything
    tflops: 4500
    memory: 180GB
    memory_rate: 8TB/s
    link: 900GB/s
    nic: 800Gbps
    usd: 55000

# The shares of a data sheet's values that real kernels reach. All assumed.
efficiency: {compute: 0.6, memory_rate: 0.8, memory: 0.9}

# Purchase prices in US dollars, in proportion to a part's rate. Power, space and maintenance are left out.
prices:
  switch_per_tbps: 1025  # assumed: 52,500 for 51.2T, the middle of what such switches sell for
  optics_per_gbps: 3.5   # two 800G transceivers at 1,399 (MixNet, SIGCOMM 2025, table 4)
  copper_per_gbps: 0.31  # assumed: 250 for an 800G cable
  nic_per_gbps: 3.75     # 1,499 for 400G (MixNet). Only a fabric of servers needs NICs

# Assumed: GPU links are copper inside each block of this many GPUs, as in a rack of 72. All other links are optical.
copper_gpus: 64
