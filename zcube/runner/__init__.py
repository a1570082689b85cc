"""Takes a scenario through an engine to a results folder."""
