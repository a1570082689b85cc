"""The queue of events: a timing wheel. Events within one slot, about a nanosecond, come in the order of scheduling."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.basics import new_packet
from zcube.testbed.roce.state import NONE, WAKE, State, Wheel

SLOT_BITS = 10
SLOT_PS = 1 << SLOT_BITS

_SLOTS = 1 << 13


def new_wheel() -> Wheel:
    return Wheel(np.full(_SLOTS, NONE, np.uint32), np.full(_SLOTS, NONE, np.uint32), np.zeros(_SLOTS // 64, np.uint64))


@inlined
def schedule(state: State, wheel: Wheel, index: Index, time: int) -> None:
    """An event beyond the wheel's reach goes into its last slot, and must be scheduled again from there."""
    shared, packet = state.globals[0], state.packets[index]
    slot = min(max(time >> SLOT_BITS, shared.cursor), shared.cursor + _SLOTS - 1) & (_SLOTS - 1)
    packet.time, packet.next = time, NONE
    if wheel.heads[slot] == NONE:
        wheel.heads[slot] = index
        wheel.occupied[slot >> 6] |= np.uint64(1) << np.uint64(slot & 63)
    else:
        state.packets[wheel.tails[slot]].next = index
    wheel.tails[slot] = index
    shared.scheduled += 1


@inlined
def next_event(state: State, wheel: Wheel, end_slot: int) -> int:
    """Take the next event, or return NONE if there is none before that slot."""
    shared = state.globals[0]
    while shared.scheduled and shared.cursor < end_slot:
        slot = shared.cursor & (_SLOTS - 1)
        index = wheel.heads[slot]
        if index == NONE:
            later = wheel.occupied[slot >> 6] >> np.uint64(slot & 63)
            shared.cursor += np.int64(trailing_zeros(later)) if later else 64 - (slot & 63)
            continue
        packet = state.packets[index]
        wheel.heads[slot] = packet.next
        if packet.next == NONE:
            wheel.occupied[slot >> 6] &= ~(np.uint64(1) << np.uint64(slot & 63))
        shared.scheduled -= 1
        return int(index)
    shared.cursor = end_slot
    return NONE


@inlined
def wake(state: State, wheel: Wheel, port: Index, time: int) -> None:
    """Have a port look for something to send at that time, unless it will look sooner."""
    if time < state.ports[port].wake_at:
        state.ports[port].wake_at = time
        index = new_packet(state, WAKE, NONE)
        state.packets[index].ingress = port
        schedule(state, wheel, index, time)
