time_ms:   # a number
path:      # every node in order, like [g0, leaf1, leaf2, g1]
