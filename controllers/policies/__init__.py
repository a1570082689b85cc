"""Routing policies: pure functions from a fabric and its failures to paths."""
