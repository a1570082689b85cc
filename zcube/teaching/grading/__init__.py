"""Grading: from a folder or a zip of submissions to the files that a teacher imports."""
