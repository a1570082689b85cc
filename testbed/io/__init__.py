"""Reading users' files and settings, writing files, and putting numbers into words."""
