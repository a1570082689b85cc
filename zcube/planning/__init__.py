"""Plan folders: making them, comparing and migrating between them, and proving their configs."""
