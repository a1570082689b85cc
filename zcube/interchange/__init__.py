"""Shows how the testbed reads a user's file, and writes files for other tools."""
