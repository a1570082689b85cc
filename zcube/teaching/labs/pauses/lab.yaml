name: pauses
title: Follow a PFC pause to its victim
hand_in: [answers.yaml]
timeout_s: 300 # the first run on a machine compiles the roce engine
