"""Experiments of many runs: sweeps, and the test of the published claims."""
