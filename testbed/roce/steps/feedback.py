"""Acknowledgements and CNPs in the shortcut.

A step is as long as a hop takes there and back, so feedback needs no time of its own unless it meets a queue.
"""

import math
from typing import Any

from zcube.testbed.compiling import Index, compiled, inlined
from zcube.testbed.roce import control
from zcube.testbed.roce.basics import append, draw, free_packet, new_packet
from zcube.testbed.roce.state import ACK, NONE, State, Steps

_RARE = 0.1


@inlined
def answer(state: State, steps: Steps, index: Index, received: float, marked: float, now: int) -> None:
    """The receiver has got these bytes in this step."""
    shared, pair, step = state.globals[0], state.pairs[index], steps.pairs[index]
    if marked and not shared.cnp_on_ack:
        _notify(state, steps, index, received, marked, now)
        marked = 0.0
    if received and (marked or pair.window < math.inf):
        wait = _wait_on_way_back(state, steps, index)
        if wait > shared.step / 2 or step.head != NONE:
            made = new_packet(state, ACK, NONE)
            ack = state.packets[made]
            ack.time, ack.size, ack.marked = now + int(wait), received, marked
            append(state, step, made)
            received = marked = 0.0
    while step.head != NONE and state.packets[step.head].time <= now + shared.step // 2:
        made = step.head
        ack = state.packets[made]
        received, marked, step.head = received + ack.size, marked + ack.marked, ack.next
        free_packet(state, made)
    pair.acked += received
    if marked:
        _notify(state, steps, index, received, marked, now)


@inlined
def forget(state: State, steps: Steps, index: Index) -> None:
    """Drop the acknowledgements of a queue pair that has ended."""
    step = steps.pairs[index]
    while step.head != NONE:
        made = step.head
        step.head = state.packets[made].next
        free_packet(state, made)


@inlined
def _wait_on_way_back(state: State, steps: Steps, index: Index) -> float:
    """Along the first of its paths."""
    hop, wait = state.hops[state.pairs[index].first_hop], 0.0
    while hop.children:
        wait += steps.details[hop.port ^ 1].wait
        hop = state.hops[hop.child]
    return wait


@inlined
def _notify(state: State, steps: Steps, index: Index, received: float, marked: float, now: int) -> None:
    """Each packet uses up some of a random allowance, by its chance of a mark. The one that exhausts it is marked.

    So no draw is needed in the many steps in which marks are rare, and none falls.
    """
    shared, pair, step = state.globals[0], state.pairs[index], steps.pairs[index]
    if pair.fixed_rate:
        return
    share, marked_packets = marked / received, marked / (shared.mtu + shared.header)
    if not shared.cnp_interval:
        shared.cnps += marked_packets
    used = marked_packets * (1 + share / 2)  # near enough to -log(1 - share) for each packet
    if share < _RARE and used < step.allowance and now >= pair.cnp_at:
        step.allowance -= used
    else:
        _draw_marks(shared, state.control[0], pair, step, state.rates[index], received, share, now)


@compiled
def _draw_marks(
    shared: Any, settings: Any, pair: Any, step: Any, rate: Any, received: float, share: float, now: int
) -> None:
    """Find the step's marked packets, and pass their CNPs to the sender at their own times.

    A rate holds for a whole step, and should be that of its middle. So the CNPs' times are half a step later.
    """
    now += shared.step // 2
    packets = received / (shared.mtu + shared.header)
    if share >= _RARE:  # a slow queue pair's packets come evenly, so some steps have none
        step.part_packet += packets
        packets = math.floor(step.part_packet)
        step.part_packet -= packets
    if not packets:
        return
    spacing, use = shared.step / packets, -math.log(max(1e-9, 1 - share))
    position, earliest = 0.0, pair.cnp_at
    while True:
        position = max(position, math.ceil((earliest - now) / spacing - 0.5))  # a packet arrives mid-way in its turn
        if position >= packets:
            return
        if step.allowance >= use * (packets - position):
            step.allowance -= use * (packets - position)
            return
        position += math.floor(step.allowance / use)
        step.allowance = -math.log(1 - draw(shared))
        time = now + int((position + min(position + 1, packets)) / 2 * spacing)
        control.on_cnp(rate, settings, time)
        earliest = pair.cnp_at = time + shared.cnp_interval
        if shared.cnp_interval:
            shared.cnps += 1
        elif rate.cnp_since_alpha:  # more CNPs would change nothing until a timer has fired
            earliest = min(rate.alpha_at, rate.decrease_at)
        position += 1
