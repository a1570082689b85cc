"""A NIC port in the shortcut: it shares a step among its queue pairs, as serving them in turn would."""

import math

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce import control
from zcube.testbed.roce.basics import leave_ring, sending_time
from zcube.testbed.roce.state import NONE, State, Steps
from zcube.testbed.roce.steps.queues import fits


@inlined
def serve(state: State, steps: Steps, port_index: Index, budget: float, open_share: float, now: int) -> float:
    """Set what each of the port's queue pairs is allowed to send. Returns the sum."""
    shared, port = state.globals[0], state.ports[port_index]
    count, paces = _update_paces(state, steps, port_index, now)
    capacity, wanted, index = steps.ports[port_index].capacity, 0.0, port.turn
    for _ in range(count):
        pair, step, rate = state.pairs[index], steps.pairs[index], state.rates[index]
        pace = step.pace
        if count > 1 and not shared.pacing_credit and not pair.fixed_rate:
            # A packet that falls due while another is being sent waits half a packet's time, which is never made up.
            pace /= 1 + 0.5 * min(1.0, (paces - pace) / capacity) * pace / capacity
        step.allowed = min(pace * open_share, pair.size - pair.sent)
        if pair.window < math.inf:  # the last packet may begin inside the window and end outside it
            window = pair.window * rate.rate / rate.line + (shared.mtu + shared.header) / 2
            step.allowed = max(0.0, min(step.allowed, window - (pair.sent - pair.acked)))
        wanted += step.allowed
        index = pair.next
    steps.ports[port_index].incoming = 0.0
    steps.ports[port_index].clear = open_share == 1 and not port.down and fits(wanted, budget)
    if fits(wanted, budget):
        return wanted
    level = _fair_level(state, steps, index, count, budget)
    for _ in range(count):
        steps.pairs[index].allowed = min(steps.pairs[index].allowed, level)
        index = state.pairs[index].next
    return budget


@inlined
def plan_next(state: State, steps: Steps, index: Index, time: int) -> None:
    """A clear port's queue pairs send the same again in the step at that time, unless something has changed."""
    pair, step, rate = state.pairs[index], steps.pairs[index], state.rates[index]
    if not pair.listed:
        return
    port = steps.ports[state.hops[pair.first_hop].port]
    port.incoming += step.allowed
    rate_changes = (rate.due <= time) | (rate.rate != step.paced_rate)
    if rate_changes | pair.over | (pair.size - pair.sent <= step.allowed) | (pair.window < math.inf):
        port.clear = False


@inlined
def _update_paces(state: State, steps: Steps, port_index: Index, now: int) -> tuple[int, float]:
    """Drop the queue pairs that have sent everything. Returns the number of the others, and the sum of their paces."""
    shared, port = state.globals[0], state.ports[port_index]
    count, paces, before = 0, 0.0, port.turn
    while port.turn != NONE:
        index = state.pairs[before].next
        pair, step, rate, is_last = state.pairs[index], steps.pairs[index], state.rates[index], index == port.turn
        if pair.over or pair.sent >= pair.size:
            leave_ring(state, port, before, index)
            step.allowed = 0.0
        else:
            if rate.due <= now:
                control.run_timers(rate, state.control[0], now)
            if step.paced_rate != rate.rate:
                packet = shared.mtu + shared.header
                step.pace = packet * shared.step / sending_time(shared, packet, shared.mtu, 8e12 / rate.rate)
                step.paced_rate = rate.rate
            count, paces, before = count + 1, paces + step.pace, index
        if is_last:
            break
    return count, paces


@inlined
def _fair_level(state: State, steps: Steps, index: int, count: int, budget: float) -> float:
    """The limit for each queue pair at which together they use the budget, if those that want less get it all."""
    level, limited_before = budget / count, count
    while True:
        limited, rest = 0, budget
        for _ in range(count):
            if steps.pairs[index].allowed > level:
                limited += 1
            else:
                rest -= steps.pairs[index].allowed
            index = state.pairs[index].next
        if limited == 0 or limited >= limited_before:
            return level
        level, limited_before = rest / limited, limited
