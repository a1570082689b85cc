"""Sets stored runs side by side."""
