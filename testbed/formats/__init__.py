"""Fabrics as other tools, and installers, write them down."""
