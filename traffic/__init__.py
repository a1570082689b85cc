"""Workloads, and the senders and probes that put packets on a fabric."""
