"""From the log of a `serving` run to first-token times and throughput."""
