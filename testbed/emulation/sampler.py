"""Samples the queues and the CPUs while traffic runs, from a process of its own so that no sender waits."""

import multiprocessing
import os
import random
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection

import numpy as np
from numpy.typing import NDArray

from testbed.emulation.queues import Counters, QueueReader
from testbed.errors import MachineError

MAX_SAMPLES = 1000
MAX_CELLS = 2_000_000  # samples × ports
CPU_SHARE = 0.08  # of one core: the most that sampling may cost


@dataclass(frozen=True)
class Samples:
    clock_s: NDArray[np.float64]  # time.monotonic()
    counters: Counters  # sample × port
    cpu_ticks: NDArray[np.int64]  # sample × (busy, idle, stolen)


class Sampler:
    def __init__(self, reader: QueueReader, interval_s: float) -> None:
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_sample, args=(reader, interval_s, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self._receive()  # the first sample has been taken

    def stop(self) -> Samples:
        """Take a last sample and hand over all of them."""
        if self._process.is_alive():
            self._connection.send("stop")
        samples = self._receive()
        self._process.join()
        assert samples is not None
        return samples

    def _receive(self) -> Samples | None:
        try:
            message: Samples | MachineError | None = self._connection.recv()
        except (EOFError, ConnectionError) as error:
            raise MachineError("the queue sampler died") from error
        if isinstance(message, MachineError):
            raise message
        return message


def _sample(reader: QueueReader, interval_s: float, connection: Connection) -> None:
    def take() -> tuple[float, Counters, tuple[int, int, int]]:
        began = time.monotonic()
        counters = reader.read()
        return (began + time.monotonic()) / 2, counters, _cpu_ticks()

    try:
        began = time.process_time()
        rows = [take()]
        interval_s = max(interval_s, (time.process_time() - began) / CPU_SHARE)
        most = min(MAX_SAMPLES, MAX_CELLS // len(rows[0][1]))
        connection.send(None)
        # The jitter keeps samples from falling into step with frames or with periodic bursts.
        while not connection.poll(interval_s * random.uniform(0.75, 1.25)):
            rows.append(take())
            if len(rows) >= most:
                rows, interval_s = rows[::2], interval_s * 2
        rows.append(take())
        clock_s, counters, cpu_ticks = (np.array(column) for column in zip(*rows, strict=True))
        connection.send(Samples(clock_s, counters, cpu_ticks))
    except MachineError as error:
        connection.send(error)


def _cpu_ticks() -> tuple[int, int, int]:
    """Summed over the CPUs that the lab may use."""
    usable = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    with open("/proc/stat") as file:
        rows = [[int(ticks) for ticks in row[1:9]] for row in map(str.split, file) if row[0] in usable]
    user, nice, system, idle, iowait, irq, softirq, stolen = map(sum, zip(*rows, strict=True))
    return user + nice + system + irq + softirq, idle + iowait, stolen
