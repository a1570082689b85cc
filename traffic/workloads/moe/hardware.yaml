# What workload `moe` assumes of GPUs and prices. The paper on switchless fabrics does not give us its own, and
# none of these was chosen with its results in view. To use yours, edit a copy and set workload.hardware to it.
format: 1

# workload.gpu picks one. To describe another generation, add a block.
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

# The shares of a data sheet's figures that real kernels get. All assumed.
efficiency: {compute: 0.6, memory_rate: 0.8, memory: 0.9}

# In US dollars, to buy. Power, space and upkeep are left out. Each is in proportion to its rate.
prices:
  switch_per_tbps: 1025  # assumed: 52,500 for 51.2T, the middle of what such switches sell for
  optics_per_gbps: 3.5   # two 800G transceivers at 1,399 (MixNet, SIGCOMM 2025, table 4)
  copper_per_gbps: 0.31  # assumed: 250 for an 800G cable
  nic_per_gbps: 3.75     # 1,499 for 400G (MixNet). Only a fabric of servers needs NICs

# Assumed: a GPU's own links are copper inside each block of so many, as in a rack of 72. All others are optical.
copper_gpus: 64
