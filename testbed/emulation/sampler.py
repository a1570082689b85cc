"""Samples the queues and the CPUs while traffic runs."""

import itertools
import os
import random
import time
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

import numpy as np
from numpy.typing import NDArray

from zcube.testbed.emulation.forked import Forked
from zcube.testbed.emulation.queues import Counters, QueueReader, payload_bytes
from zcube.testbed.model.observer import BytesSent, QueuesSampled
from zcube.testbed.statistics.thinning import MAX_CELLS, ThinnedSamples

CPU_SHARE = 0.08  # of one core: the most that sampling may cost

_Sample = tuple[float, Counters, tuple[int, int, int]]  # one row of each of the fields of Samples


@dataclass(frozen=True)
class Samples:
    clock_s: NDArray[np.float64]  # time.monotonic()
    counters: Counters  # sample × port
    cpu_ticks: NDArray[np.int64]  # sample × (busy, idle, stolen)


def start_sampler(
    reader: QueueReader, interval_s: float, update_s: float
) -> Forked[QueuesSampled | BytesSent, Samples]:
    """It has taken a first sample by the time this returns, and takes a last one when it is stopped.

    About every `update_s`, a sample is also sent as updates, with emulated bytes and a reading of time.monotonic().
    """
    return Forked("the queue sampler", partial(_sample, reader, interval_s, update_s))


def _sample(reader: QueueReader, interval_s: float, update_s: float, connection: Connection) -> Samples:
    def take() -> _Sample:
        began = time.monotonic()
        counters = reader.read()
        return (began + time.monotonic()) / 2, counters, _cpu_ticks()

    def sent(sample: _Sample) -> _Sample:
        connection.send(
            [QueuesSampled(sample[0], sample[1]["queued_bytes"]), BytesSent(sample[0], payload_bytes(sample[1]))]
        )
        return sample

    began = time.process_time()
    first = take()
    interval_s = max(interval_s, (time.process_time() - began) / CPU_SHARE)
    samples = ThinnedSamples[_Sample](ports=len(first[1]), most=MAX_CELLS)
    connection.send(None)
    samples.add(sent(first))
    # The jitter keeps samples from falling into step with frames or with periodic bursts.
    updates = itertools.cycle([False] * (round(update_s / interval_s) - 1) + [True])
    while not connection.poll(interval_s * random.uniform(0.75, 1.25)):
        samples.add(sent(take()) if next(updates) else take())
    clock_s, counters, cpu_ticks = (np.array(column) for column in zip(*samples.kept, sent(take()), strict=True))
    return Samples(clock_s, counters, cpu_ticks)


def _cpu_ticks() -> tuple[int, int, int]:
    """The busy, idle and stolen ticks, summed over the CPUs that this process may use."""
    usable = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    with open("/proc/stat") as file:
        rows = [[int(ticks) for ticks in row[1:9]] for row in map(str.split, file) if row[0] in usable]
    user, nice, system, idle, iowait, irq, softirq, stolen = map(sum, zip(*rows, strict=True))
    return user + nice + system + irq + softirq, idle + iowait, stolen
