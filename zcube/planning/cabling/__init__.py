"""Checks real cabling against a plan, from what each device hears by LLDP."""
