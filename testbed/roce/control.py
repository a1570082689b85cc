"""Congestion control: how fast each queue pair may send.

A sender keeps a `RATE` record for each queue pair, and calls `begin`, `on_cnp`, `on_sent`, and `run_timers` once the
record's `due` has come. It paces at the record's `rate`. This is DCQCN; without congestion control no switch marks,
so no CNP comes and the rate stays at the port's. Times are picoseconds, and rates are bits a second on the wire.
"""

from typing import Any

import numpy as np

from zcube.testbed.compiling import Records, compiled, inlined
from zcube.testbed.model.roce_settings import Roce

NEVER = 1 << 62
PS_PER_US = 1_000_000

CONTROL = np.dtype(
    [
        *((name, "f8") for name in ("g", "initial_alpha", "byte_counter", "rai", "rhai", "rmin")),
        *((name, "i8") for name in ("alpha_timer", "decrease_timer", "increase_timer", "fast_recovery_steps")),
        ("clamp_target", "?"),
    ],
    align=True,
)

RATE = np.dtype(
    [
        ("rate", "f8"),
        ("due", "i8"),  # the next time at which a timer may change the rate
        ("bytes_to_go", "f8"),  # until the byte counter fires
        ("target", "f8"),
        ("line", "f8"),
        ("alpha", "f8"),
        ("first_cnp_at", "i8"),
        ("alpha_at", "i8"),  # when each timer next fires
        ("decrease_at", "i8"),
        ("increase_at", "i8"),
        ("timer_stage", "i4"),
        ("byte_stage", "i4"),
        ("cnp_since_alpha", "?"),
    ],
    align=True,
)


def control_record(roce: Roce) -> Records:
    """An array of one `CONTROL` record."""
    record = np.zeros(1, CONTROL)
    for name in CONTROL.names or ():
        record[name] = round(getattr(roce, f"{name}_us") * PS_PER_US) if "timer" in name else getattr(roce, name)
    return record


@compiled
def begin(pair: Any, line_bps: float) -> None:
    pair.rate = pair.target = pair.line = line_bps
    pair.due = pair.first_cnp_at = pair.decrease_at = pair.increase_at = NEVER
    pair.bytes_to_go = np.inf
    pair.timer_stage = pair.byte_stage = 0
    pair.cnp_since_alpha = False


@compiled
def on_cnp(pair: Any, control: Any, now: int) -> None:
    """With a decrease timer, a CNP is noted for the timers to act on. Without one it cuts the rate at once."""
    run_timers(pair, control, now)
    if pair.first_cnp_at == NEVER:
        pair.first_cnp_at, pair.alpha, pair.alpha_at = now, control.initial_alpha, now + control.alpha_timer
    else:
        _update_alpha(pair, control, now)
        pair.cnp_since_alpha = True
    if control.decrease_timer:
        pair.decrease_at = now + control.decrease_timer - (now - pair.first_cnp_at) % control.decrease_timer
    else:
        _cut(pair, control, now)
        pair.alpha += control.g * (1 - pair.alpha)
        pair.alpha_at, pair.cnp_since_alpha = now + control.alpha_timer, False
    pair.due = min(pair.decrease_at, pair.increase_at)


@inlined
def on_sent(pair: Any, control: Any, size_bytes: float) -> None:
    pair.bytes_to_go -= size_bytes
    while pair.bytes_to_go <= 0:
        pair.bytes_to_go += control.byte_counter
        _raise_rate(pair, control)
        pair.byte_stage += 1


@compiled
def run_timers(pair: Any, control: Any, now: int) -> None:
    """Do what the timers would have done by now, each at its own time."""
    while pair.due <= now:
        if pair.decrease_at <= pair.increase_at:
            _update_alpha(pair, control, pair.decrease_at)
            _cut(pair, control, pair.decrease_at)
            pair.decrease_at = NEVER
        else:
            pair.increase_at += control.increase_timer
            _raise_rate(pair, control)
            pair.timer_stage += 1
        pair.due = min(pair.decrease_at, pair.increase_at)


@compiled
def _update_alpha(pair: Any, control: Any, now: int) -> None:
    """Alpha matters only to a cut, so all the ticks of its timer since the last CNP are applied at once."""
    if now >= pair.alpha_at:
        quiet_ticks = (now - pair.alpha_at) // control.alpha_timer
        pair.alpha = ((1 - control.g) * pair.alpha + control.g * pair.cnp_since_alpha) * (1 - control.g) ** quiet_ticks
        pair.alpha_at += (quiet_ticks + 1) * control.alpha_timer
        pair.cnp_since_alpha = False


@compiled
def _cut(pair: Any, control: Any, now: int) -> None:
    if control.clamp_target or pair.timer_stage > 0:
        pair.target = pair.rate
    pair.rate = min(pair.line, max(control.rmin, pair.rate * (1 - pair.alpha / 2)))
    pair.timer_stage = pair.byte_stage = 0
    pair.increase_at = now + control.increase_timer
    pair.bytes_to_go = control.byte_counter if control.byte_counter else np.inf


@compiled
def _raise_rate(pair: Any, control: Any) -> None:
    """Fast recovery at first, then additive increase, then hyper increase once both counts are past it."""
    byte_stage = pair.byte_stage if control.byte_counter else pair.timer_stage
    if min(pair.timer_stage, byte_stage) > control.fast_recovery_steps:
        pair.target = min(pair.line, pair.target + control.rhai)
    elif max(pair.timer_stage, byte_stage) >= control.fast_recovery_steps:
        pair.target = min(pair.line, pair.target + control.rai)
    pair.rate = (pair.rate + pair.target) / 2
    if pair.line - pair.rate < 1e-9 * pair.line:  # it has recovered, so the timer and the byte counter can rest
        pair.rate, pair.increase_at, pair.bytes_to_go = pair.line, NEVER, np.inf
        pair.timer_stage += 1
        pair.due = pair.decrease_at
