"""The second half of a policy: which of its paths a transfer takes."""
