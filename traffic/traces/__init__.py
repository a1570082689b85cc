"""Request traces, told apart by content and read as streams."""
