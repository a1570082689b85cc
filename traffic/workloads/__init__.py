"""The types of workload, a folder each. `registry` lists them."""
