"""Workload `serving`: prefill and decode on separate GPUs. Compute is modelled; the network is the engine's."""
