"""Passes the switches' OpenFlow connections out of a sandbox, to a controller on this machine's loopback."""

import socket
import threading
from collections.abc import Sequence
from contextlib import suppress


def start_relay(listener: socket.socket, ports: Sequence[int]) -> None:
    """`listener` was made inside the sandbox. Shut it down to end the relay."""
    threading.Thread(target=_accept, args=(listener, ports), daemon=True).start()


def connect_to_controller(ports: Sequence[int]) -> socket.socket | None:
    for port in ports:
        with suppress(OSError):
            return socket.create_connection(("127.0.0.1", port))
    return None


def _accept(listener: socket.socket, ports: Sequence[int]) -> None:
    with listener, suppress(OSError):
        while True:
            switch, _ = listener.accept()
            threading.Thread(target=_join, args=(switch, ports), daemon=True).start()


def _join(switch: socket.socket, ports: Sequence[int]) -> None:
    """If no controller answers, the switch's connection is closed, and the switch tries again."""
    with switch:
        if controller := connect_to_controller(ports):
            with controller:
                replies = threading.Thread(target=_copy, args=(controller, switch), daemon=True)
                replies.start()
                _copy(switch, controller)
                replies.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(65536):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
