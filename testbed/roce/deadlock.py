"""Finds ports that PFC has paused for good."""

import numpy as np

from zcube.testbed.compiling import Records, compiled
from zcube.testbed.model.graphs import find_cycle
from zcube.testbed.roce.state import BATCH, NONE, State

_LONG_PAUSE_HOPS = 200  # a pause is worth a look once it has lasted so many hops' delays, and 100 µs
_LONG_PAUSE = 100_000_000


def find_deadlock(state: State) -> list[int]:
    """A cycle of paused ports, each waiting for the next, or [] if there is none.

    Only a packet that leaves can end a pause. So ports are stuck if all their packets wait at ports that are stuck.
    """
    shared, accounts = state.globals[0], state.accounts
    since = shared["now"] - max(_LONG_PAUSE, _LONG_PAUSE_HOPS * shared["pause_delay"])
    long_paused = accounts["pausing"] & (accounts["paused_at"] < since) & ~state.ports["down"]
    waiting: dict[int, dict[int, float]] = {port: {} for port in np.flatnonzero(long_paused).tolist()}
    for port in waiting:
        if state.ports["switch"][port] != NONE:
            by_sender = np.zeros(len(accounts))
            _count_by_sender(state, port, by_sender)
            for sender in np.flatnonzero(by_sender * long_paused).tolist():
                waiting[sender][port] = by_sender[sender]

    stuck, held = set(waiting), accounts["held"] + accounts["over"]
    while free := {port for port in stuck if sum(waiting[port].get(other, 0) for other in stuck) < held[port] - 1}:
        stuck -= free
    return find_cycle({port: sorted(stuck.intersection(waiting[port])) for port in sorted(stuck)})


@compiled
def _count_by_sender(state: State, port: int, by_sender: Records) -> None:
    """Add up the bytes in a port's queue, by the port that sent them to its switch."""
    index = state.ports[port].head
    while index != NONE:
        packet = state.packets[index]
        if packet.kind == BATCH:
            part = packet.hop
            while part != NONE:
                by_sender[state.packets[part].ingress] += state.packets[part].size
                part = state.packets[part].next
        else:
            by_sender[packet.ingress] += packet.size
        index = packet.next
