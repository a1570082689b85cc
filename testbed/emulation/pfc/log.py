"""What the control loop did during a run."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Pause(NamedTuple):
    port: int  # the one that was stopped
    start_s: float
    end_s: float
    cause: int | None  # the next switch's port at which its frames waited longest; None if none left
    filling_s: float  # when those frames began to arrive


@dataclass
class PauseLog:
    pauses: list[Pause] = field(default_factory=list)  # on time.monotonic(), until an engine converts them
    captured: list[tuple[float, bytes]] = field(default_factory=list)  # pause frames, with time.time()
    peak_held_bytes: list[int] = field(default_factory=list)  # by sending port
    actions: int = 0
    late_actions: int = 0  # a pause after the headroom could have filled, or a resume after XON could have drained
    worst_lateness_s: float = 0.0
    deadlock: list[int] = field(default_factory=list)
