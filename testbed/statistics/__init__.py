"""Means, intervals and rankings of measured times."""
