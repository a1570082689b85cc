"""What runs beside a student's code, in a process that the grader can end: pytest, with the fixtures of a lab."""
