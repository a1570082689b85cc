"""A live fabric: an emulated fabric that you work on interactively, from the shell or from Python."""
