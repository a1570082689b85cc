"""What a user's policy is shown. `zcube` exports the class, so fields may be added but never changed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from random import Random

from zcube.testbed.model.path_option import PathOption


@dataclass(frozen=True, kw_only=True)
class RoutingRequest:
    """The argument of a routing policy: a transfer that needs paths.

    The policy is called when the transfer starts, and again if a failure interrupts the transfer.
    """

    id: int
    """The number of the transfer."""
    src: int
    """The number of the sending GPU."""
    dst: int
    """The number of the receiving GPU."""
    bytes: int
    """The size of the transfer."""
    time_s: float
    """The time since the start of the run, in seconds."""
    queue_pairs: int
    """The scenario's number of queue pairs for a transfer. A policy may return more paths than this, or fewer."""
    paths: list[PathOption]
    """All the paths that work at this moment. The list is never empty."""
    random: Random
    """A random number generator that is seeded for this transfer."""
    nic_bps: float = 0.0
    """The rate that the transfer will offer to all its paths together, in bits per second."""


PolicyFunction = Callable[[RoutingRequest], PathOption | Iterable[PathOption] | Mapping[PathOption, float]]
