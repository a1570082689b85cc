"""Reads request traces as streams, and recognises their format by their content."""
