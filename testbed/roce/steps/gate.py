"""PFC in the shortcut: for which part of a step a port may send.

Bytes take a step to reach the next switch, and a pause acts at once, so the whole loop is as long as a real one.
"""

import math
from typing import Any

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.buffer import end_pause, resume_level, set_held, start_pause, threshold
from zcube.testbed.roce.state import State, Steps

_NOTHING = 0.01  # bytes; less is an error of rounding


@inlined
def watch_buffers(state: State) -> None:
    """Decide from the last step whether any port is near a pause. While none is, their accounts need not be kept."""
    shared = state.globals[0]
    shared.near_pause = shared.pfc and 2 * shared.most_held > shared.pool_share * shared.least_free
    shared.most_held, shared.least_free = 0.0, math.inf


@inlined
def open_share(state: State, steps: Steps, port: Index, now: int) -> float:
    """Bring the port's account up to date, and find when in this step the account will pause or resume it."""
    shared, account, step, detail = state.globals[0], state.accounts[port], steps.ports[port], steps.details[port]
    total = step.holding
    outflow = max(0.0, detail.landed + account.held + account.over - total)  # in the last step; assume it goes on
    detail.landed = step.sent
    if total < _NOTHING:
        total = step.holding = 0.0
        if not account.held and not account.over and not account.pausing:
            detail.opens, detail.closes = 0.0, 1.0
            return 1.0
    switch = state.switches[account.switch]
    # Bytes that come in count against the pool until they reach the threshold, which each of them lowers.
    room = max(0.0, threshold(shared, switch) - account.held) / (1 + shared.pool_share)
    set_held(shared, switch, account, min(total, account.held + room))
    account.over = total - account.held

    # Packets are booked whole, so the count swings about the fluid's by half a packet, and crosses a level sooner.
    opens, closes, swing = 0.0, 1.0, (shared.mtu + shared.header) / 2
    if account.pausing:
        opens = 1.0
        if outflow > _NOTHING or not total:  # as packet by packet, only bytes that leave can bring a resume
            excess = account.over + max(0.0, account.held - resume_level(shared, switch)) / (1 + shared.pool_share)
            opens = _crossing(detail, excess - swing, step.sent, outflow)
        if opens < 1:
            end_pause(state, port, now + int(opens * shared.step))
    else:
        room = (threshold(shared, switch) - total) / (1 + shared.pool_share)
        closes = _crossing(detail, room - swing, -step.sent, -outflow)
        if closes < 1:
            start_pause(account, now + int(closes * shared.step))
    detail.opens, detail.closes = opens, closes
    if account.pausing or opens:
        shared.stride_limit, shared.most_held, shared.least_free = 1, math.inf, 0.0
    state.ports[port].paused = account.pausing
    return closes - opens


@inlined
def _crossing(detail: Any, margin: float, gain: float, loss: float) -> float:
    """When in the step the margin first falls to nothing, or 1 if it does not.

    It loses evenly over the whole step, and gains during the part of the last step for which the port was open.
    """
    if margin <= 0:
        return 0.0
    before_time, before = 0.0, margin
    for time, gained in ((detail.opens, 0.0), (detail.closes, gain), (1.0, gain)):
        after = margin + gained - loss * time
        if after <= 0:
            return float(before_time + (time - before_time) * before / (before - after))
        before_time, before = time, after
    return 1.0
