"""Workloads of dependent steps: collectives, and the exchanges of a Mixture-of-Experts model."""
