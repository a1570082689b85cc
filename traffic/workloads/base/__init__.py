"""What every type of workload builds on: its settings, its analysis and its section of the report."""
