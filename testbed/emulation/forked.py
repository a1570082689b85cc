"""Work that runs beside the senders, in a process of its own so that neither waits for the other."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from zcube.testbed.errors import MachineError

T = TypeVar("T")


class Forked(Generic[T]):
    """`work` sends None once it is ready, and returns its result when its connection has something to read."""

    def __init__(self, name: str, work: Callable[[Connection], T]) -> None:
        self._name = name
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self._receive()

    def has_ended(self) -> bool:
        return self._connection.poll()

    def stop(self) -> T:
        with suppress(ConnectionError):
            self._connection.send("stop")
        result: T = self._receive()
        self._process.join()
        return result

    def _receive(self) -> Any:
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError) as error:
            raise MachineError(f"{self._name} died") from error
        if isinstance(message, MachineError):
            raise message
        return message


def _serve(work: Callable[[Connection], object], connection: Connection) -> None:
    try:
        connection.send(work(connection))
    except MachineError as error:
        connection.send(error)
    connection.recv()  # a socket closed with this unread would be reset, and the result lost
