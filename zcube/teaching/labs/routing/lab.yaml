name: routing
title: Write ZCube's routing as an os-ken app
hand_in: [app.py]
real_packets: true
