# Prices in US dollars. To use your own, edit a copy and give it to `zcube plan --prices`.
# Each is a number, or {usd: NUMBER, source: TEXT}. A missing price is an error if the plan needs it.
format: 1

# The price of a whole switch, by its capacity, so that the same switch costs the same in every fabric.
switches:
  0.8T: {usd: 820, source: &scaled "assumed: scaled by capacity from 51.2T"}
  1.6T: {usd: 1641, source: *scaled}
  3.2T: {usd: 3281, source: *scaled}
  6.4T: {usd: 6563, source: *scaled}
  12.8T: {usd: 13125, source: *scaled}
  25.6T: {usd: 26250, source: *scaled}
  51.2T: {usd: 52500, source: "assumed: the middle of the 35,000 to 70,000 that such switches sell for"}
  102.4T: {usd: 105000, source: *scaled}

transceivers:
  25G: {usd: 30, source: assumed}
  50G: {usd: 55, source: assumed}
  100G: {usd: 99, source: &mixnet "MixNet (SIGCOMM 2025), table 4"}
  200G: {usd: 239, source: *mixnet}
  400G: {usd: 659, source: *mixnet}
  800G: {usd: 1399, source: *mixnet}

# A passive cable with both its plugs, or one leg of a breakout, of any length that copper reaches.
copper:
  25G: {usd: 25, source: assumed}
  50G: {usd: 35, source: assumed}
  100G: {usd: 50, source: assumed}
  200G: {usd: 90, source: assumed}
  400G: {usd: 150, source: assumed}
  800G: {usd: 250, source: assumed}

fibre:
  each: {usd: 25, source: assumed}
  per_m: {usd: 1.5, source: assumed}

# A breakout splits one cage into slower ports.
breakout: {usd: 40, source: assumed}
