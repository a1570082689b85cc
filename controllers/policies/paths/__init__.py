"""The first half of a policy: the paths that it may use."""
