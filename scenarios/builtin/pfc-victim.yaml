# Backpressure and its victims. Eight GPUs flood g31. A quarter of a second later three other transfers
# start, none of them to g31. Alone, each would take 100 ms:
#
#   g2 → g23   ends on a leaf that g31 is on too
#   g24 → g10  goes nowhere near g31; on the ROFT it shares only its own leaf's uplinks with the flood
#   g28 → g13  shares no switch port with the flood, on either fabric
#
# Without PFC the excess waits in one very deep queue before g31, and the three are not slowed. With PFC
# that switch pauses the ports that feed it, their switches pause other ports, and all traffic behind those waits.
# A ZCube has no spine, so its pauses have one hop fewer to spread over, but they still spread.
name: pfc-victim
description: An incast and three unrelated transfers, with and without PFC. Senders have no congestion control.
cluster: {gpus: 32, gpus_per_server: 8, nic: 400Gbps}
fabrics:
  roft: {type: roft, per_leaf: 4, pfc: false}
  roft-pfc: {type: roft, per_leaf: 4, pfc: true}
  zcube: {type: zcube, per_switch: 8, pfc: false}
  zcube-pfc: {type: zcube, per_switch: 8, pfc: true}
workload:
  type: flows
  file: pfc-victim.csv
congestion_control: none   # the same on all fabrics, so that PFC is the only difference
buffer: 16MB               # deep enough that the fabrics without PFC drop nothing either
