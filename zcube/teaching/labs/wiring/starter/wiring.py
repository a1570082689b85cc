"""A ZCube of n GPUs, with k on each switch. README.md has the wiring rule."""


def switches_of(g, n, k):
    """Return the numbers of the two switches that GPU g's port 0 and port 1 plug into."""
    return 1, 2  # yours to write


def switch_links(n, k):
    """Return each pair of linked switches once, like [(1, 2), ...]."""
    return []  # yours to write


def zcube_switches(n, ports):
    """Return how many switches to buy for a ZCube of n GPUs, if each switch has `ports` ports of 400 Gb/s."""
    return 0  # yours to write


def roft_switches(n, ports):
    """Return the same count, of leaves and spines together, for a fat-tree of two tiers."""
    return 0  # yours to write


if __name__ == "__main__":
    n, k = 16, 4
    cables = [(f"g{g}", f"leaf{switch}") for g in range(n) for switch in switches_of(g, n, k)]
    cables += [(f"leaf{a}", f"leaf{b}") for a, b in switch_links(n, k)]
    with open("cables.csv", "w") as file:
        print("a_device,a_port,b_device,b_port,rate", file=file)
        for port, (a, b) in enumerate(cables):
            print(a, port, b, port, "200G", sep=",", file=file)
    print(f"cables.csv has {len(cables)} cables.")
