"""Traces PFC pauses back to the congested links that set them off, and finds their victims."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zcube.testbed.model.measurements import Pause
from zcube.testbed.model.outcome import Outcome

SLOWED = 1.1  # times what fair sharing of the same links would have taken

_PAUSED_SHARE = 0.1  # of a transfer's delay; with less, something else slowed it, such as congestion control


class Victim(NamedTuple):
    outcome: Outcome
    fair_s: float
    paused_at: int  # the port on its way that was paused longest
    root: int  # the congested port, which it never crossed


class Backpressure:
    def __init__(self, pauses: Sequence[Pause]) -> None:
        self.pauses = sorted(pauses, key=lambda pause: pause.start_s)
        self._by_port: dict[int, list[Pause]] = defaultdict(list)
        for pause in self.pauses:
            self._by_port[pause.port].append(pause)
        self.paused_s = {port: sum(pause.paused_s for pause in pauses) for port, pauses in self._by_port.items()}
        self.counts = {port: sum(pause.pauses for pause in pauses) for port, pauses in self._by_port.items()}
        self.waited_for = {pause: self._waited_for(pause) for pause in self.pauses}
        self.roots = {pause: self._root(pause) for pause in self.pauses}

    def victims(self, outcomes: Sequence[Outcome], fair_s: Sequence[float]) -> list[Victim]:
        """Transfers that were slowed, and mostly paused for links that are not on their way. The worst come first."""
        found = []
        for outcome, unpaused_s in zip(outcomes, fair_s, strict=True):
            if not outcome.completion_s or outcome.completion_s <= SLOWED * unpaused_s:
                continue
            crossed = {port for leg in outcome.legs for port in leg.ports}
            times_s = self._paused_times(outcome)
            foreign = {key: time_s for key, time_s in times_s.items() if key[1] not in crossed}
            least_s = max(sum(times_s.values()) / 2, _PAUSED_SHARE * (outcome.completion_s - unpaused_s))
            if sum(foreign.values()) > least_s:
                found.append(Victim(outcome, unpaused_s, *max(foreign, key=foreign.__getitem__)))
        return sorted(found, key=lambda victim: victim.fair_s / (victim.outcome.completion_s or 1))

    def _paused_times(self, outcome: Outcome) -> dict[tuple[int, int], float]:
        """How long the transfer's queue pairs were paused, by the paused port and the pause's root."""
        times_s: dict[tuple[int, int], float] = defaultdict(float)
        for leg in outcome.legs:
            for port in leg.ports:
                for pause, overlap_s in self._during(port, leg.start_s, leg.end_s or leg.start_s):
                    if (root := self.roots[pause]) is not None:
                        times_s[port, root] += overlap_s
        return times_s

    def _waited_for(self, pause: Pause) -> Pause | None:
        """The pause of the next port that held this pause's frames longest. None if that port was not paused then."""
        further = {} if pause.cause is None else dict(self._during(pause.cause, pause.filling_s, pause.end_s))
        return max(further, key=further.__getitem__, default=None)

    def _root(self, pause: Pause) -> int | None:
        """Follow the frames' wait downstream until a port that was not paused at that time. A cycle has no root."""
        seen = set()
        while pause.cause is not None and pause.port not in seen:
            seen.add(pause.port)
            if (further := self.waited_for[pause]) is None:
                return pause.cause
            pause = further
        return None

    def _during(self, port: int, start_s: float, end_s: float) -> Iterator[tuple[Pause, float]]:
        """The port's pauses between two times, each with the length of its overlap."""
        pauses = self._by_port.get(port, [])
        for index in range(bisect.bisect_right(pauses, start_s, key=lambda pause: pause.end_s), len(pauses)):
            if (pause := pauses[index]).start_s >= end_s:
                break
            yield pause, pause.paused_share * (min(end_s, pause.end_s) - max(start_s, pause.start_s))
