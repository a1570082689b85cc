name: dcqcn
title: Tune DCQCN for a short queue at full speed
hand_in: [scenario.yaml, answers.yaml]
timeout_s: 300 # the first run on a machine compiles the roce engine
