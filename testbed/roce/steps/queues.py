"""A switch port's queue in the shortcut: a FIFO of batches, each with the bytes that several hops brought in a step.

A batch is a packet record whose `hop` is the first of its parts. A part is a packet record too.
"""

from typing import Any

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.basics import append, free_packet, mark_chance, new_packet
from zcube.testbed.roce.buffer import note_wait, threshold
from zcube.testbed.roce.state import BATCH, DATA, NONE, State, Steps

_ROUNDING = 1 + 1e-9


@inlined
def serve(state: State, steps: Steps, port_index: Index, budget: float, now: int) -> float:
    """Send up to `budget` bytes: first from the queue, and then of those that arrive. Returns how many."""
    shared, port, step = state.globals[0], state.ports[port_index], steps.ports[port_index]
    arriving, step.incoming = step.incoming, 0.0
    if port.head == NONE and arriving <= budget * _ROUNDING:
        step.through, step.mark_chance, step.wait = 1.0, 0.0, 0.0
        return float(arriving)

    sent, queued_before = 0.0, port.queued
    while port.head != NONE and sent < budget:
        batch_index = port.head
        batch = state.packets[batch_index]
        if batch.size > (budget - sent) * _ROUNDING:
            _take(state, steps, port_index, batch, (budget - sent) / batch.size, now)
            sent = budget
        else:
            sent += batch.size
            _take(state, steps, port_index, batch, 1.0, now)
            port.head = batch.next
            free_packet(state, batch_index)
    passing = min(arriving, max(0.0, budget - sent))
    step.through = passing / arriving if arriving else 1.0
    if step.through < 1:
        batch_index = new_packet(state, BATCH, NONE)
        batch = state.packets[batch_index]
        batch.size, batch.time, batch.hop = arriving - passing, now, NONE
        append(state, port, batch_index)
    sent += passing

    port.queued = 0.0 if port.head == NONE else queued_before + arriving - sent
    port.peak_queued = max(port.peak_queued, port.queued)
    step.mark_chance = mark_chance(shared, port, (queued_before + port.queued) / 2)
    shared.drift = max(shared.drift, abs(port.queued - queued_before) / step.capacity)
    if step.mark_chance:
        shared.stride_limit = 1
    port.marks += step.mark_chance * sent / (shared.mtu + shared.header)
    step.wait = port.queued / step.capacity * shared.step
    if port.head != NONE:
        step.wait = max(step.wait, now - state.packets[port.head].time) if port.paused else step.wait
    if not shared.pfc:
        switch = state.switches[port.switch]
        switch.used += port.queued - queued_before
        shared.overflowed |= port.queued > threshold(shared, switch)
    return float(sent)


@inlined
def _take(state: State, steps: Steps, port: Index, batch: Any, share: float, now: int) -> None:
    """Hand that share of each part of a batch to its hop."""
    batch.size *= 1 - share
    index = batch.hop
    while index != NONE:
        part = state.packets[index]
        hop, size, following = steps.hops[part.hop], part.size * share, part.next
        hop.dequeued += size
        hop.dequeued_marked += size * part.marked
        if state.ports[part.ingress].paused:
            note_wait(state.accounts[part.ingress], port, batch.time, now)
        if share < 1:
            part.size -= size
        else:
            free_packet(state, index)
        index = following


@inlined
def enqueue(state: State, pair: Index, hop: Index, ingress: Index, size: float, marked_share: float) -> None:
    """Add a part to the batch that `serve` has begun in this step."""
    batch = state.packets[state.ports[state.hops[hop].port].tail]
    index = new_packet(state, DATA, pair)
    part = state.packets[index]
    part.size, part.marked, part.hop, part.ingress, part.next = size, marked_share, hop, ingress, batch.hop
    batch.hop = index
