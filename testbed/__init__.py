"""Fabrics, the types that every layer shares, the fluid solver and emulation."""
