"""Runs os-ken on greenlets, as Ryu ran.

os-ken's `hub` uses the system's threads, which cannot be interrupted: `hub.kill` does nothing, and a wait never times
out. Spanning tree and the REST apps need both. Ryu's apps also use no locks, since a greenlet runs until it waits.
"""

import logging
from collections.abc import Callable
from typing import Any

import gevent
import gevent.event
import gevent.lock
import gevent.monkey
import gevent.queue


class _Thread(gevent.Greenlet):
    def wait(self) -> Any:
        self.join()
        return self.value

    def is_alive(self) -> bool:
        """As os-ken's threads have."""
        return not self.dead

    def cancel(self) -> None:
        """End it, unless it has started."""
        if self.gr_frame is None:
            self.kill(block=False)


class _Timeout(gevent.Timeout):
    """It counts from when it is made, with or without a `with` block."""

    def __init__(self, seconds: float | None = None, exception: Any = None) -> None:
        super().__init__(seconds, exception)
        self.start()

    def __enter__(self) -> "_Timeout":
        return self


def _spawn_after(seconds: float, function: Callable[..., Any], *args: Any, **kwargs: Any) -> _Thread:
    kwargs.pop("raise_error", None)

    def logging_errors() -> Any:
        try:
            return function(*args, **kwargs)
        except Exception:
            logging.getLogger("hub").exception("a thread of the app has ended with an error")

    thread = _Thread(logging_errors)
    if seconds:
        thread.start_later(seconds)
    else:
        thread.start()
    return thread


def interrupt_main() -> None:
    """End the program as Ctrl-C would, from any greenlet."""
    gevent.kill(gevent.get_hub().parent, KeyboardInterrupt)


def install() -> None:
    """Call it before any app is loaded."""
    gevent.monkey.patch_all()
    gevent.get_hub().NOT_ERROR += (KeyboardInterrupt,)  # it still ends the program, but with no traceback
    from os_ken.lib import hub

    vars(hub).update(
        spawn=lambda function, *args, **kwargs: _spawn_after(0, function, *args, **kwargs),
        spawn_after=_spawn_after,
        kill=gevent.Greenlet.kill,
        joinall=gevent.joinall,
        sleep=gevent.sleep,
        getcurrent=gevent.getcurrent,
        TaskExit=gevent.GreenletExit,
        Timeout=_Timeout,
        Event=gevent.event.Event,
        Queue=gevent.queue.Queue,
        Semaphore=gevent.lock.Semaphore,
        BoundedSemaphore=gevent.lock.BoundedSemaphore,
    )
