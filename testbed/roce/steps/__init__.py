"""The shortcut for long transfers: runs the model as a fluid, in steps of a few microseconds."""
