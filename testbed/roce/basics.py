"""What both ways of running the model use: packet records, queues, rings of queue pairs, sending times and chance."""

from typing import Any

import numpy as np

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.state import NONE, State

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's generator


@inlined
def draw(shared: Any) -> float:
    """A random number from 0 up to 1."""
    shared.random = shared.random * _MULTIPLIER + _INCREMENT
    return float(shared.random >> np.uint64(11)) * 2.0**-53


@inlined
def sending_time(shared: Any, size: float, payload: float, ps_per_byte: float) -> int:
    """With `whole_ns` it is rounded down, but never so far that the payload alone would exceed the rate."""
    time = int(size * ps_per_byte + 0.5)
    return max(time - time % 1000, int(payload * ps_per_byte + 0.5)) if shared.whole_ns else time


@inlined
def mark_chance(shared: Any, port: Any, queued: float) -> float:
    if queued <= port.kmin:
        return 0.0
    return 1.0 if queued > port.kmax else float(shared.pmax * (queued - port.kmin) / (port.kmax - port.kmin))


@inlined
def new_packet(state: State, kind: int, pair: Index) -> int:
    """The caller has made sure that there is a spare record."""
    shared = state.globals[0]
    index = shared.free
    packet = state.packets[index]
    shared.free = packet.next
    shared.spare -= 1
    packet.kind, packet.pair, packet.next = kind, pair, NONE
    if pair != NONE:
        state.pairs[pair].packets += 1
    return int(index)


@inlined
def free_packet(state: State, index: Index) -> None:
    shared, packet = state.globals[0], state.packets[index]
    if packet.pair != NONE:
        state.pairs[packet.pair].packets -= 1
    packet.next = shared.free
    shared.free = index
    shared.spare += 1


@inlined
def append(state: State, queue: Any, index: Index) -> None:
    """Add a packet to the end of a queue, which is any record with a `head` and a `tail`."""
    state.packets[index].next = NONE
    if queue.head == NONE:
        queue.head = index
    else:
        state.packets[queue.tail].next = index
    queue.tail = index


@inlined
def join_ring(state: State, index: Index) -> None:
    """Put a queue pair among those that its NIC port serves."""
    pair = state.pairs[index]
    if pair.listed:
        return
    pair.listed = True
    port = state.ports[state.hops[pair.first_hop].port]
    if port.turn == NONE:
        pair.next = port.turn = index
    else:
        pair.next = state.pairs[port.turn].next
        state.pairs[port.turn].next = index


@inlined
def leave_ring(state: State, port: Any, before: Index, index: Index) -> None:
    state.pairs[index].listed = False
    state.pairs[before].next = state.pairs[index].next
    if port.turn == index:
        port.turn = NONE if before == index else before


@inlined
def end_pair(state: State, index: Index, time: int) -> None:
    shared, pair = state.globals[0], state.pairs[index]
    pair.over, pair.ended_at = True, time
    state.ended[shared.ended] = index
    shared.ended += 1
