"""Tests each published claim, and compares it with what the testbed measures."""
