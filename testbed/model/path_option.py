"""A path as users' policies and schedulers see it. `zcube` exports it, so fields may be added but never changed."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class PathOption:
    """One path between two GPUs, as a policy or a scheduler sees it."""

    nodes: tuple[str, ...]
    """The nodes in order, such as `("g0", "leaf1", "spine2", "leaf6", "g21")`."""
    ports: tuple[str, ...]
    """The port by which the path leaves each node, such as `"leaf1-eth6"`."""
    loads: tuple[float, ...]
    """For each port, the traffic that running transfers offer it, divided by the port's rate."""
    rates_bps: tuple[float, ...] = field(default=(), compare=False)
    """The rate of each port at this moment, in bits per second."""
    longer: bool = field(default=False, compare=False)
    """Whether the path is offered only because the policy has `extra_hops`."""
