"""Serves the view: a replay, a run as it happens, or a live fabric with controls."""
