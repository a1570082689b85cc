name: repair
title: Find and fix the miswired cables, then survive a leaf failure
hand_in: [answers.yaml]
