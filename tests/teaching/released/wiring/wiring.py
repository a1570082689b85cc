"""A ZCube of n GPUs, with k on each switch. GPUs count from 0, and switches from 1."""


def switches_of(g, n, k):
    """Return the numbers of the two switches that GPU g's port 0 and port 1 plug into."""
    m = n // k
    return 2 * (g % m) + 1, 2 * (g // k) + 2


def switch_links(n, k):
    """Return each pair of linked switches once, like [(1, 2), ...]."""
    m = n // k
    return [(odd, even) for odd in range(1, 2 * m, 2) for even in range(2, 2 * m + 1, 2)]


def zcube_switches(n, ports):
    """Return how many switches a ZCube of n GPUs needs, if each switch has `ports` ports of 400 Gb/s."""
    return 2 * n // ports


def roft_switches(n, ports):
    """Return the same count, of leaves plus spines, for a two-tier fat-tree that is not oversubscribed."""
    return 3 * n // ports
