"""Reads and writes fabrics in the file formats of other tools, and as cable lists."""
