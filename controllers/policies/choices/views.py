"""What a user's policy is shown. `zcube` exports both classes, so fields may be added but never changed."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True, kw_only=True)
class PathOption:
    """One path between two GPUs."""

    nodes: tuple[str, ...]  # such as ("g0", "leaf1", "spine2", "leaf6", "g21")
    ports: tuple[str, ...]  # that it leaves each node by, such as "leaf1-eth6"
    loads: tuple[float, ...]  # what running transfers offer each of those ports, over its rate


@dataclass(frozen=True, kw_only=True)
class RoutingRequest:
    """A transfer that needs paths: as it starts, and again if a failure interrupts it."""

    id: int
    src: int
    dst: int
    bytes: int
    time_s: float
    queue_pairs: int  # the scenario's setting; a policy may return more paths, or fewer
    paths: list[PathOption]  # all that work at this moment; never empty
    random: Random  # seeded for this transfer
