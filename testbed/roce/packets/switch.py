"""What a switch does with a packet: it picks the next port, admits it to the buffer, and marks it as it leaves."""

from typing import Any

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.basics import draw, mark_chance
from zcube.testbed.roce.buffer import end_pause, note_wait, resume_level, set_held, start_pause, threshold
from zcube.testbed.roce.packets.wire import send_pfc_frame
from zcube.testbed.roce.state import DATA, NONE, PAUSE_FRAME, RESUME_FRAME, State, Wheel


@inlined
def next_hop(state: State, hop: Any, now: int) -> int:
    """Spraying takes the ways in turn. Adaptive routing takes the one with the least wait, and equal ones in turn."""
    if hop.children == 1:
        return int(hop.child)
    best = way = hop.turn + 1 if hop.turn + 1 < hop.children else 0
    if state.globals[0].adaptive:
        least_wait = 1e300
        for _ in range(hop.children):
            port = state.ports[state.hops[hop.child + way].port]
            wait = port.queued * port.ps_per_byte + max(0, port.free_at - now) + (1e200 if port.paused else 0.0)
            if wait < least_wait:
                best, least_wait = way, wait
                if wait == 0:
                    break
            way = way + 1 if way + 1 < hop.children else 0
    hop.turn = best
    return int(hop.child + best)


@inlined
def passes_through(state: State, port: Any, packet: Any, now: int) -> bool:
    """Whether a packet can be sent on at once, with no effect on the buffer's thresholds. If so, it is counted."""
    shared, account = state.globals[0], state.accounts[packet.ingress]
    if now < port.free_at or port.head != NONE or port.paused or port.down:
        return False
    if shared.pfc:
        margin = (1 + shared.pool_share) * packet.size
        if account.pausing or account.held + margin >= threshold(shared, state.switches[port.switch]):
            return False
        account.peak_held = max(account.peak_held, account.held + packet.size)
    port.peak_queued = max(port.peak_queued, packet.size)
    return True


@inlined
def admit(state: State, wheel: Wheel, port: Any, packet: Any, now: int) -> bool:
    """With PFC the port that a packet came from is limited, and without PFC the queue that it joins."""
    shared, switch = state.globals[0], state.switches[port.switch]
    if not shared.pfc:
        if port.queued and port.queued + packet.size > threshold(shared, switch):
            return False
        switch.used += packet.size
        return True
    account = state.accounts[packet.ingress]
    if account.held + packet.size <= threshold(shared, switch):
        set_held(shared, switch, account, account.held + packet.size)
    elif account.over + packet.size <= account.headroom:
        account.over += packet.size
    else:
        return False
    account.peak_held = max(account.peak_held, account.held + account.over)
    if not account.pausing and (account.over > 0 or account.held >= threshold(shared, switch)):
        start_pause(account, now)
        send_pfc_frame(state, wheel, PAUSE_FRAME, packet.ingress, now)
    return True


@inlined
def release(state: State, wheel: Wheel, port_index: Index, packet: Any, now: int) -> None:
    """A packet has been taken off a queue, to be sent."""
    shared, port = state.globals[0], state.ports[port_index]
    switch = state.switches[port.switch]
    if port.queued > port.kmin and packet.kind == DATA and draw(shared) < mark_chance(shared, port, port.queued):
        packet.marked = 1.0
        port.marks += 1
    if not shared.pfc:
        switch.used -= packet.size
        return
    account = state.accounts[packet.ingress]
    from_headroom = min(account.over, packet.size)
    account.over -= from_headroom
    set_held(shared, switch, account, account.held - (packet.size - from_headroom))
    if account.pausing:
        note_wait(account, port_index, packet.time, now)
        if account.over == 0 and account.held <= resume_level(shared, switch):
            end_pause(state, packet.ingress, now)
            send_pfc_frame(state, wheel, RESUME_FRAME, packet.ingress, now)


@inlined
def dequeue(state: State, port: Any) -> int:
    index = port.head
    port.head = state.packets[index].next
    port.queued = max(0.0, port.queued - state.packets[index].size)  # a NIC's acknowledgements are not counted
    return int(index)
