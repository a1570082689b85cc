"""Benchmarks of speed and accuracy. Each compares two things measured in the same run; see docs/performance.md."""
