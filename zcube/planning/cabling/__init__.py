"""Checks the real cabling against a plan, using the neighbours that each device learns by LLDP."""
