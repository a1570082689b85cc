fixes:
  - swap leaf3:2 leaf3:6
  - swap leaf2:10 leaf4:11
  - move leaf7:15 leaf7:12
  - connect leaf6:4 g19:1
detour: [g0, leaf2, leaf3, leaf4, g8]
fabric: zcube,gpus=32,per_switch=8
