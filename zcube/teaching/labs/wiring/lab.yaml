name: wiring
title: Wire a ZCube from its formula, and count what it saves
hand_in: [wiring.py]
