"""Turns what an engine reports of one fabric into the page's messages, a few times a second."""

import math
from collections import deque
from typing import Any

import numpy as np

from zcube.live.view.feed import Feed
from zcube.reports.view import messages
from zcube.reports.view.messages import MOST_TRANSFERS
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.measurements import Pause
from zcube.testbed.model.observer import (
    TRANSFER_OBSERVATIONS,
    BytesSent,
    ChangeApplied,
    Observation,
    Observer,
    PortPaused,
    QueuesSampled,
    TransferStarted,
)
from zcube.testbed.model.outcome import Outcome

SHORTEST_INTERVAL_S = 0.25  # between two calls of `publish`

_PORTS_PER_S = 8000  # a larger fabric is shown less often, since drawing it takes processor time from the traffic
_SHOWN = (BytesSent, QueuesSampled, ChangeApplied, PortPaused, Pause)
_MOST_CELLS = 4000  # samples × ports in one message, which has one sample at least


class LiveTrack(Observer):
    """`observe` only takes note, so that it never delays a run. Another thread calls `publish`."""

    def __init__(self, track: str, fabric: Fabric, feed: Feed, rate_scale: float = 1.0, zero_s: float = 0.0) -> None:
        """Observations' times count from `zero_s`, and their links run at 1/`rate_scale` of the fabric's rates."""
        self._id, self._names, self._feed, self._zero_s = track, fabric.names, feed, zero_s
        self.interval_s = max(SHORTEST_INTERVAL_S, len(fabric.ports) / _PORTS_PER_S)
        self._rates_bps = np.array([port.rate_bps / rate_scale for port in fabric.ports])
        self._waiting = deque[Observation]()
        self._listed: set[int] = set()  # the ids of the transfers that the page is told of
        self._paused_s: dict[int, float] = {}  # the start of each pause that has not ended
        self._counted: BytesSent | None = None
        self._end_s = 0.0

    def observe(self, observation: Observation) -> None:
        if isinstance(observation, TRANSFER_OBSERVATIONS):
            number = observation.outcome.transfer.id
            if len(self._listed) < MOST_TRANSFERS and observation.outcome.over_fabric:
                self._listed.add(number)
            if number in self._listed:
                self._waiting.append(observation)
        elif isinstance(observation, _SHOWN):
            self._waiting.append(observation)

    def publish(self) -> None:
        if not (taken := [self._waiting.popleft() for _ in range(len(self._waiting))]):
            return
        of_transfers = (one for one in taken if isinstance(one, TRANSFER_OBSERVATIONS))
        transfers = {
            one.outcome.transfer.id: self._transfer(one.outcome, type(one) is TransferStarted) for one in of_transfers
        }
        changes = [
            messages.change_entry(one.change.description, one.change) | {"time": self._time(one.change.time_s)}
            for one in taken
            if isinstance(one, ChangeApplied)
        ]
        samples = {
            "loads": self._loads(self._few([one for one in taken if isinstance(one, BytesSent)])),
            "queues": self._queues(self._few([one for one in taken if isinstance(one, QueuesSampled)])),
            "pauses": self._pauses([one for one in taken if isinstance(one, PortPaused | Pause)]),
            "pausedSince": list(self._paused_s.items()),
            "listsAll": len(self._listed) < MOST_TRANSFERS,
        }
        if transfers or changes:
            self._feed.publish(
                messages.update_message(self._id, self._end_s, transfers=[*transfers.values()], changes=changes)
            )
        self._feed.publish_sample(messages.update_message(self._id, self._end_s, **samples))

    def _time(self, time_s: float) -> float:
        """A time as the page shows it. The track lasts until the latest of them."""
        shown_s = max(0.0, time_s - self._zero_s)
        self._end_s = max(self._end_s, shown_s)
        return shown_s

    def _few(self, samples: list[Any]) -> list[Any]:
        """Evenly spaced ones, which end with the latest."""
        step = math.ceil(len(samples) / max(1, min(8, _MOST_CELLS // len(self._rates_bps))))
        return samples[::-step][::-1] if samples else []

    def _loads(self, readings: list[BytesSent]) -> dict[str, Any] | None:
        ends_s, loads = [], []
        for reading in readings:
            before, self._counted = self._counted, reading
            if before and reading.time_s > before.time_s:
                ends_s.append(self._time(reading.time_s))
                loads.append(8 * (reading.sent_bytes - before.sent_bytes) / (reading.time_s - before.time_s))
        return messages.load_series(ends_s, np.array(loads) / self._rates_bps) if loads else None

    def _queues(self, samples: list[QueuesSampled]) -> dict[str, Any] | None:
        times_s = [self._time(sample.time_s) for sample in samples]
        return messages.queue_series(times_s, np.array([one.queued_bytes for one in samples])) if samples else None

    def _pauses(self, updates: list[PortPaused | Pause]) -> list[list[object]]:
        """Those that have ended. Their roots are left to the page, which follows what they waited for."""
        ended = []
        for update in updates:
            if isinstance(update, PortPaused):
                self._paused_s[update.port] = self._time(update.time_s)
            else:
                self._paused_s.pop(update.port, None)
                start_s, end_s = self._time(update.start_s), self._time(update.end_s)
                ended.append(
                    messages.pause_entry(
                        update.port, start_s, end_s, update.paused_share, update.pauses, update.cause, None
                    )
                )
        return ended

    def _transfer(self, outcome: Outcome, started: bool) -> dict[str, Any]:
        """`started` says that it was reported as started, and not as ended or unfinished."""
        number, src, dst, size_bytes, _ = outcome.transfer
        self._time(outcome.start_s + (outcome.completion_s or 0))  # the track lasts until then
        unfinished = outcome.completion_s is None
        return messages.transfer_entry(
            number,
            (self._names[src], self._names[dst]),
            size_bytes,
            self._time(outcome.start_s),
            (leg.ports for leg in outcome.legs),
            outcome,
            running=unfinished and started,
            # One that was cut off ended with its failure, which the page finds among the changes.
            stopped=self._end_s if unfinished and not started and not outcome.cut_off else None,
        )
