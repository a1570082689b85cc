"""Acknowledgements and CNPs in the shortcut.

A step is as long as a hop takes there and back, so feedback needs no time of its own unless it meets a queue.
"""

import math
from typing import Any

from zcube.testbed.compiling import Index, compiled, inlined
from zcube.testbed.roce import control
from zcube.testbed.roce.basics import append, draw, free_packet, new_packet
from zcube.testbed.roce.state import ACK, NONE, State, Steps


@inlined
def answer(state: State, steps: Steps, index: Index, received: float, marked: float, now: int) -> None:
    """The receiver has got these bytes in this step."""
    shared, pair, step = state.globals[0], state.pairs[index], steps.pairs[index]
    if marked and not shared.cnp_on_ack:
        _notify(shared, state.control[0], pair, step, state.rates[index], received, marked / received, now)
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
        _notify(shared, state.control[0], pair, step, state.rates[index], received, marked / received, now)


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
        wait += steps.ports[hop.port ^ 1].wait
        hop = state.hops[hop.child]
    return wait


@compiled
def _notify(
    shared: Any, settings: Any, pair: Any, step: Any, rate: Any, received: float, marked_share: float, now: int
) -> None:
    """Draw which of the step's packets were marked, and pass their CNPs to the sender at their own times."""
    if pair.fixed_rate:
        return
    packets = received / (shared.mtu + shared.header)
    whole = int(step.part_packet + packets)
    step.part_packet += packets - whole
    if not shared.cnp_interval:
        shared.cnps += whole * marked_share
    if not whole:
        return
    spacing, position = shared.step / whole, 0.0
    earliest = pair.cnp_at
    while True:
        position = max(position, math.ceil((earliest - now) / spacing - 0.5))
        if position < whole and marked_share < 1 - 1e-9:
            position += math.floor(math.log(1 - draw(shared)) / math.log1p(-marked_share))
        if position >= whole:
            return
        time = now + int((position + 0.5) * spacing)
        control.on_cnp(rate, settings, time)
        earliest = pair.cnp_at = time + shared.cnp_interval
        if shared.cnp_interval:
            shared.cnps += 1
        elif rate.cnp_since_alpha:  # more CNPs would change nothing until a timer has fired
            earliest = min(rate.alpha_at, rate.decrease_at)
        position += 1
