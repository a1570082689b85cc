"""What carries the bytes: each engine wires a fabric, a router and a workload together."""
