"""Work that runs beside the senders, in a process of its own so that neither waits for the other."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Generic, NamedTuple, TypeVar

from zcube.testbed.errors import MachineError

Update = TypeVar("Update")
Result = TypeVar("Result")


class _End(NamedTuple):
    result: object  # or a MachineError


class Forked(Generic[Update, Result]):
    """Runs `work` in a forked process.

    `work` sends None on its connection once it is ready, and may then send lists of updates. It returns its
    result when the connection has something to read. If it sends updates, they must be taken regularly, or it blocks.
    """

    def __init__(self, name: str, work: Callable[[Connection], Result]) -> None:
        self._name = name
        self._updates: list[Update] = []
        self._end: _End | None = None
        context = multiprocessing.get_context("fork")
        self._connection, childs_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, childs_end), daemon=True)
        self._process.start()
        childs_end.close()
        self._receive()
        if self.has_ended():
            self.stop()  # which raises its error

    def take_updates(self) -> list[Update]:
        """The updates that have come since the last call."""
        self.has_ended()
        updates, self._updates = self._updates, []
        return updates

    def has_ended(self) -> bool:
        while not self._end and self._connection.poll():
            self._receive()
        return self._end is not None

    def stop(self) -> Result:
        with suppress(ConnectionError):
            self._connection.send("stop")
        while not self._end:
            self._receive()
        self._process.join()
        if isinstance(self._end.result, MachineError):
            raise self._end.result
        return self._end.result  # type: ignore[return-value]

    def _receive(self) -> None:
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError):
            message = _End(MachineError(f"{self._name} died"))
        if isinstance(message, _End):
            self._end = message
        elif message is not None:
            self._updates += message


def _serve(work: Callable[[Connection], object], connection: Connection) -> None:
    try:
        connection.send(_End(work(connection)))
    except MachineError as error:
        connection.send(_End(error))
    connection.recv()  # a socket closed with this unread would be reset, and the result lost
