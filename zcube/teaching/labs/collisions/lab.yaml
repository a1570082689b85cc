name: collisions
title: Make ECMP collide; tell avoidable congestion from unavoidable
hand_in: [avoidable.csv, unavoidable.csv, cure.py]
