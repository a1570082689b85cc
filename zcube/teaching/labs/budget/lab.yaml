name: budget
title: Choose a fabric for a serving workload and a budget
hand_in: [answers.yaml]
timeout_s: 120
