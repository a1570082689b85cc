"""Workload `kv-burst`."""
