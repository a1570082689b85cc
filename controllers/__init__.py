"""Routing policies, the rule compiler and the OpenFlow app."""
