"""The receiving side of a NIC: it counts what arrives, and answers with acknowledgements and CNPs."""

import math

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.basics import append, end_pair, free_packet, new_packet
from zcube.testbed.roce.packets.wire import transmit
from zcube.testbed.roce.state import ACK, CNP, NAK, NONE, State, Wheel


@inlined
def receive(state: State, wheel: Wheel, index: Index, now: int) -> int:
    """Take a data packet. Returns the port that it came in by, if that now has an answer to send."""
    shared, packet = state.globals[0], state.packets[index]
    pair, port = state.pairs[packet.pair], int(packet.ingress ^ 1)
    if pair.over:
        free_packet(state, index)
        return NONE
    notify = packet.marked > 0 and not pair.fixed_rate and now >= pair.cnp_at
    if notify:
        pair.cnp_at = now + shared.cnp_interval
        shared.cnps += 1
        if not shared.cnp_on_ack:
            cnp = new_packet(state, CNP, packet.pair)
            state.packets[cnp].size, state.packets[cnp].marked = shared.ack_size, 1.0
            state.packets[cnp].hop = packet.hop
            transmit(state, wheel, port, cnp, now)

    kind = ACK
    if not pair.go_back_n or packet.offset == pair.delivered:
        pair.delivered += packet.size - shared.header
        if shared.adaptive:
            state.arrived[packet.hop] += packet.size
        pair.nak_sent = False
        pair.unacked += 1
        answer = pair.unacked >= shared.ack_every or now - pair.acked_at > shared.timeout // 4
        if pair.delivered >= pair.size:
            end_pair(state, packet.pair, now)
    elif packet.offset > pair.delivered and not pair.nak_sent:
        kind, answer, pair.nak_sent = NAK, True, True
    else:
        answer = packet.offset < pair.delivered

    notify = notify and shared.cnp_on_ack
    if not answer and not notify:
        free_packet(state, index)
        return NONE
    pair.unacked, pair.acked_at = 0, now
    if not notify and not pair.go_back_n and pair.window == math.inf:
        _charge_way_back(state, packet.hop)
        free_packet(state, index)
        return NONE
    packet.kind, packet.size, packet.offset, packet.marked = kind, shared.ack_size, pair.delivered, notify
    append(state, state.ports[port], index)
    return port


@inlined
def _charge_way_back(state: State, hop: Index) -> None:
    """An acknowledgement that tells the sender nothing it needs only takes its time at each port."""
    while hop != NONE:
        port = state.ports[state.hops[hop].port ^ 1]
        port.owed += port.ack_time
        hop = state.hops[hop].parent
