"""What results add for the workloads `collective` and `moe`."""
