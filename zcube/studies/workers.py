"""Runs many independent calls: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from zcube.testbed.errors import MachineError

K = TypeVar("K")
A = TypeVar("A")
R = TypeVar("R")

_WATCH_INTERVAL_S = 5


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None  # None is this process
    ahead: int = 1  # calls that are handed out at a time
    watch: Callable[[], None] = lambda: None  # called while nothing ends

    def each(self, function: Callable[[A], R], calls: Iterable[tuple[K, A]]) -> Iterator[tuple[K, R]]:
        """Each call's key and result, as they end. Arguments are made only when they are needed."""
        if not self.executor:
            yield from ((key, function(argument)) for key, argument in calls)
            return
        running: dict[Future[R], K] = {}
        try:
            for key, argument in calls:
                running[self.executor.submit(function, argument)] = key
                yield from self._collect(running, self.ahead - 1)
            yield from self._collect(running, 0)
        except BrokenExecutor as error:
            raise MachineError("a worker process died; if the machine ran out of memory, lower --jobs") from error

    def _collect(self, running: dict[Future[R], K], most_left: int) -> Iterator[tuple[K, R]]:
        while len(running) > most_left:
            ended, _ = wait(running, _WATCH_INTERVAL_S, FIRST_COMPLETED)
            yield from ((running.pop(future), future.result()) for future in ended)
            if not ended:
                self.watch()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_workers(processes: int) -> Iterator[Workers]:
    if processes <= 1:
        yield Workers()
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent) as executor:
        try:
            yield Workers(executor, 2 * processes)
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
            raise


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
