root:        # a port, like leaf1-eth2
victim:      # a sender and a receiver, as [gN, gM]
paused_at:   # a port of the victim's path
safe:        # a sender and a receiver
