"""The types that every engine shares: fabrics, routes, transfers, and the loop that plays a workload."""
