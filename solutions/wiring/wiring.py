"""A ZCube of n GPUs, with k on each switch. GPUs count from 0, and switches from 1."""


def switches_of(g, n, k):
    """The numbers of the switches that GPU g's port 0 and port 1 plug into."""
    m = n // k
    return 2 * (g % m) + 1, 2 * (g // k) + 2


def switch_links(n, k):
    """Each pair of switches that has a link, once: [(1, 2), ...]."""
    m = n // k
    return [(odd, even) for odd in range(1, 2 * m, 2) for even in range(2, 2 * m + 1, 2)]


def zcube_switches(n, ports):
    """How many switches a ZCube of n GPUs needs, if each has so many ports of 400 Gb/s."""
    return 2 * n // ports


def roft_switches(n, ports):
    """The same for a two-tier fat-tree that is not oversubscribed: its leaves and its spines."""
    return 3 * n // ports
