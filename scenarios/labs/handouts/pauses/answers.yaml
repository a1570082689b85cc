root:        # a port, like leaf1-eth2
victim:      # a sender and a receiver, like [g3, g4]
paused_at:   # a port of the victim's path
safe:        # a sender and a receiver
