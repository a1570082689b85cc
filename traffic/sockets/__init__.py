"""Senders and probes that put real packets on an emulated fabric."""
