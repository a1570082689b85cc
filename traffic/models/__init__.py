"""Language models, as far as the network can tell them apart."""
