fixes:
  # One step to a line, in order. There are three kinds:
  # - swap leaf1:1 leaf1:2      exchange the plugs in two ports
  # - move leaf1:3 leaf1:4      take the plug from the first port to the second, which is free
  # - connect leaf1:5 g0:1      lay a new cable
detour:    # every node in order, like [g0, leaf2, g8]
fabric: roft,gpus=32,per_leaf=4
