"""A path as users' policies and schedulers see it. `zcube` exports it, so fields may be added but never changed."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class PathOption:
    """One path between two GPUs."""

    nodes: tuple[str, ...]  # such as ("g0", "leaf1", "spine2", "leaf6", "g21")
    ports: tuple[str, ...]  # that it leaves each node by, such as "leaf1-eth6"
    loads: tuple[float, ...]  # what running transfers offer each of those ports, over its rate
    rates_bps: tuple[float, ...] = field(default=(), compare=False)  # of those ports, at this moment
    longer: bool = field(default=False, compare=False)  # whether only `extra_hops` offers it
