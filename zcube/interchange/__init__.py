"""Shows what is understood of a user's file, and writes files for other tools."""
