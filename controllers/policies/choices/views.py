"""What a user's policy is shown. `zcube` exports the class, so fields may be added but never changed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from random import Random

from zcube.testbed.model.path_option import PathOption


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
    nic_bps: float = 0.0  # what the transfer will offer its paths together


PolicyFunction = Callable[[RoutingRequest], PathOption | Iterable[PathOption] | Mapping[PathOption, float]]
