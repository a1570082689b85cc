name: example
title: Trace a packet, and time a transfer
hand_in: [answers.yaml]   # the files that are graded
real_packets: true        # a check uses zcube_network; remove this line if none does
