root: leaf8-eth4
victim: [g4, g12]
paused_at: leaf1-eth8
safe: [g11, g13]
