"""A model of RoCE NICs and shared-buffer switches, in real units. docs/roce.md describes it."""
