"""Workload `flows`."""
