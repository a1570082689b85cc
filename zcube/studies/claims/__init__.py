"""The published claims, each beside what the testbed finds."""
