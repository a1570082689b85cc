"""Experiments that take many runs: parameter sweeps, and the tests of the published claims."""
