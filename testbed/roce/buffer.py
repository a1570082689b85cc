"""A switch's shared buffer: its dynamic threshold, and the log of the pauses that it sends."""

from typing import Any

from zcube.testbed.compiling import Index, inlined
from zcube.testbed.roce.state import NONE, State


@inlined
def threshold(shared: Any, switch: Any) -> float:
    """The most that one port may have in the buffer: its reserve, and a share of the pool that is still free."""
    return float(shared.reserve + shared.pool_share * (switch.pool - switch.used))


@inlined
def resume_level(shared: Any, switch: Any) -> float:
    return float(max(shared.reserve, threshold(shared, switch) - shared.resume_gap))


@inlined
def set_held(shared: Any, switch: Any, account: Any, held: float) -> None:
    switch.used += max(0.0, held - shared.reserve) - max(0.0, account.held - shared.reserve)
    account.held = held


@inlined
def note_wait(account: Any, port: Index, arrived_at: int, now: int) -> None:
    """Bytes of a port's account are leaving by `port`."""
    if now - arrived_at > account.waited:
        account.waited, account.cause, account.filling_at = now - arrived_at, port, arrived_at


@inlined
def start_pause(account: Any, now: int) -> None:
    account.pausing, account.paused_at = True, now
    account.pauses += 1
    account.waited, account.filling_at = -1, now  # the last cause stands until some bytes leave


@inlined
def end_pause(state: State, port: Index, now: int) -> None:
    """Once the log has been full, a port's pauses that start in the same bin of time share a row."""
    shared, account = state.globals[0], state.accounts[port]
    start, end = account.paused_at, max(now, account.paused_at)
    account.pausing = False
    account.paused_time += end - start
    width = shared.pause_bin
    if not width or account.row == NONE or state.pauses[account.row].start // width != start // width:
        account.row = shared.pause_rows
        shared.pause_rows += 1
        row = state.pauses[account.row]
        row.port, row.start, row.filling_at, row.pauses, row.paused_time = port, start, account.filling_at, 0, 0
    row = state.pauses[account.row]
    row.end, row.cause = end, account.cause
    row.pauses += 1
    row.paused_time += end - start
