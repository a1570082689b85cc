"""Runs many independent calls: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from zcube.testbed.errors import MachineError
from zcube.testbed.plugins.registry import with_plugins

K = TypeVar("K")
A = TypeVar("A")
R = TypeVar("R")

_WATCH_INTERVAL_S = 5


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None  # with None, calls run in this process
    most_pending: int = 1  # how many calls may be submitted and not yet finished
    watch: Callable[[], None] = lambda: None  # called every few seconds while no call finishes

    def each(self, function: Callable[[A], R], calls: Iterable[tuple[K, A]]) -> Iterator[tuple[K, R]]:
        """Yield each call's key and result as it finishes. `calls` is read lazily, as workers become free."""
        if not self.executor:
            yield from ((key, function(argument)) for key, argument in calls)
            return
        running: dict[Future[R], K] = {}
        function = with_plugins(function)
        try:
            for key, argument in calls:
                with _sigint_blocked():
                    running[self.executor.submit(function, argument)] = key
                yield from self._collect(running, self.most_pending - 1)
            yield from self._collect(running, 0)
        except BrokenExecutor as error:
            raise MachineError("a worker process died; if the machine ran out of memory, lower --jobs") from error

    def _collect(self, running: dict[Future[R], K], most_left: int) -> Iterator[tuple[K, R]]:
        """Yield results until at most `most_left` calls are still running."""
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
    earlier_children = set(multiprocessing.active_children())
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _exit_with_parent) as executor:
        try:
            yield Workers(executor, 2 * processes)
        except BaseException:
            for child in set(multiprocessing.active_children()) - earlier_children:
                child.kill()
            raise


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """A worker that starts in this block inherits it, so Ctrl-C gives no traceback while the worker is loading."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _exit_with_parent() -> None:
    """Make a worker ignore Ctrl-C, which its parent handles, and exit when the parent ends for any reason."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
