"""Statistics, causes and findings, worked out from what engines measured."""
