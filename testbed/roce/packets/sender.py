"""The sending side of a NIC: it serves a port's queue pairs in turn, paces them, and sends again what was lost."""

import math
from typing import Any

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce import control
from zcube.testbed.roce.basics import free_packet, join_ring, leave_ring, new_packet, sending_time
from zcube.testbed.roce.packets.wheel import schedule, wake
from zcube.testbed.roce.state import ACK, CNP, DATA, NAK, NONE, RESEND, State, Wheel


@inlined
def next_packet(state: State, wheel: Wheel, port_index: Index, now: int) -> int:
    """A packet of the next queue pair that may send. If none may, the port is woken when one might."""
    port, soonest = state.ports[port_index], control.NEVER
    before = port.turn
    while port.turn != NONE:
        index = state.pairs[before].next
        pair, rate, is_last = state.pairs[index], state.rates[index], index == port.turn
        if pair.over or pair.sent >= pair.size:
            leave_ring(state, port, before, index)
        else:
            if rate.due <= now:
                control.run_timers(rate, state.control[0], now)
                pair.send_at = min(pair.send_at, pair.started_at + _gap(state.globals[0], rate))
            if (pair.sent - pair.acked) * rate.line >= pair.window * rate.rate:
                soonest = min(soonest, rate.due)
            elif pair.send_at > now:
                soonest = min(soonest, rate.due, pair.send_at)
            else:
                port.turn = index
                return _send(state, index, now)
            before = index
        if is_last:
            break
    wake(state, wheel, port_index, soonest)
    return NONE


@inlined
def _gap(shared: Any, rate: Any) -> int:
    """From the start of one packet to the start of the next."""
    return sending_time(shared, shared.mtu + shared.header, shared.mtu, 8e12 / rate.rate)


@inlined
def _send(state: State, index: Index, now: int) -> int:
    """With pacing credit, a packet that had to wait for the port brings the next one forward, by up to one gap."""
    shared, pair, rate = state.globals[0], state.pairs[index], state.rates[index]
    payload, made = min(shared.mtu, pair.size - pair.sent), new_packet(state, DATA, index)
    packet = state.packets[made]
    packet.size, packet.offset, packet.marked, packet.hop = payload + shared.header, pair.sent, 0.0, pair.first_hop
    if pair.sent == pair.acked:
        pair.heard_at = now
    pair.sent += payload
    control.on_sent(rate, state.control[0], packet.size)
    gap = _gap(shared, rate)
    pair.started_at = max(pair.send_at, now - gap) if shared.pacing_credit or pair.fixed_rate else now
    pair.send_at = pair.started_at + gap
    return made


@inlined
def hear(state: State, wheel: Wheel, index: Index, now: int) -> int:
    """Act on an acknowledgement, a CNP or a timer. Returns the queue pair's port if it may now have more to send."""
    shared, packet = state.globals[0], state.packets[index]
    kind, pair, rate = packet.kind, state.pairs[packet.pair], state.rates[packet.pair]
    if pair.over:
        free_packet(state, index)
        return NONE
    port, sent_before = state.hops[pair.first_hop].port, pair.sent
    notified = kind in (ACK, NAK, CNP) and packet.marked > 0
    if notified:
        control.on_cnp(rate, state.control[0], now)
        pair.send_at = min(pair.send_at, pair.started_at + _gap(shared, rate))
    if kind in (ACK, NAK):
        if packet.offset > pair.acked:
            pair.acked, pair.heard_at = packet.offset, now
        pair.sent = pair.acked if kind == NAK else max(pair.sent, pair.acked)
    elif kind == RESEND:
        pair.sent -= packet.size - shared.header
    elif kind != CNP and now >= pair.heard_at + shared.timeout:
        pair.sent, pair.heard_at = pair.acked, now
    goes_back = pair.sent < sent_before
    if goes_back:
        pair.retransmissions += math.ceil((sent_before - pair.sent) / shared.mtu)
        join_ring(state, packet.pair)
    if kind in (ACK, NAK, CNP, RESEND):
        free_packet(state, index)
    else:
        schedule(state, wheel, index, pair.heard_at + shared.timeout)
    return port if goes_back or notified or pair.window < math.inf else NONE
