"""Runs apps that were written for Ryu. os-ken continues Ryu, but has dropped some parts that they use."""
