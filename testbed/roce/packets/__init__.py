"""Runs the model packet by packet."""
