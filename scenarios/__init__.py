"""Scenario files, the engines that run them, and their results and reports."""
