"""The course: labs that are folders, each student's own variant of them, and grading."""
