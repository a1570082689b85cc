"""The report, made from a results folder alone."""
