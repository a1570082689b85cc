"""Draws the manual's diagrams, from the testbed's own fabrics, routes and results."""
