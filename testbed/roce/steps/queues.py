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
def fits(size: float, budget: float) -> bool:
    return size <= budget * _ROUNDING


@inlined
def serve(state: State, steps: Steps, port_index: Index, budget: float, now: int) -> float:
    """Send up to `budget` bytes: first from the queue, and then of those that arrive. Returns how many."""
    shared, port, step = state.globals[0], state.ports[port_index], steps.ports[port_index]
    arriving, step.incoming = step.incoming, 0.0
    if port.head == NONE and fits(arriving, budget):
        step.through, step.mark_chance, steps.details[port_index].wait = 1.0, 0.0, 0.0
        step.clear = not port.down
        return float(arriving)

    step.clear = False
    sent, queued_before = 0.0, port.queued
    while port.head != NONE and sent < budget:
        batch_index = port.head
        batch = state.packets[batch_index]
        if not fits(batch.size, budget - sent):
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
    wait = port.queued / step.capacity * shared.step
    if port.paused and port.head != NONE:
        wait = max(wait, now - state.packets[port.head].time)
    steps.details[port_index].wait = wait
    switch = state.switches[port.switch]
    switch.queued += port.queued - queued_before
    shared.least_free = min(shared.least_free, switch.pool - switch.queued)
    if not shared.pfc:
        switch.used = switch.queued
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
        if state.globals[0].near_pause:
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
