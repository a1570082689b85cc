"""What PFC's control loop did during a run."""

from dataclasses import dataclass, field

from zcube.testbed.model.measurements import Pause


@dataclass
class PauseLog:
    pauses: list[Pause] = field(default_factory=list)  # their times are readings of time.monotonic()
    captured: list[tuple[float, bytes]] = field(default_factory=list)  # pause frames, with time.time()
    peak_held_bytes: list[int] = field(default_factory=list)  # by sending port
    actions: int = 0
    late_actions: int = 0  # a pause after the headroom could have filled, or a resume after XON could have drained
    worst_lateness_s: float = 0.0
    deadlock: list[int] = field(default_factory=list)
