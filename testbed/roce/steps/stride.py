"""Lengthens the shortcut's steps while the whole network is calm, and shortens them as soon as it is not.

A longer step delays feedback, which matters only while something changes. Each step leaves two signs of that:
`drift`, the largest change of a queue or of a sender's rate, as a share of what its port can send, and `stride_limit`.
"""

from zcube.testbed.compiling import compiled, inlined
from zcube.testbed.roce.state import NONE, State, Steps

# The longest stride, in basic steps: while a rate is still recovering from a cut, and otherwise.
RECOVERING, STEADY = 16, 256

_GROWTH = 4
_CALM_STEPS = 16  # before each growth; more than the hops of a path
_DRIFT_PER_STRIDE = 0.12  # so a queue changes in one stride by at most this share of a basic step's bytes


@inlined
def adjust(state: State, steps: Steps, until: int) -> None:
    """Choose the next step's length. It never reaches past `until`."""
    shared = state.globals[0]
    limit = min(
        shared.stride_limit, _DRIFT_PER_STRIDE / shared.drift, (until - shared.now) / shared.step * shared.stride
    )
    shared.stride_limit, shared.drift = STEADY, 0.0
    stride = shared.stride
    shared.calm_steps = shared.calm_steps + 1 if limit >= _GROWTH * stride else 0
    if shared.calm_steps >= _CALM_STEPS:
        stride *= _GROWTH
    while stride > max(1.0, limit):
        stride //= _GROWTH
    if stride != shared.stride:
        set_stride(state, steps, stride)


@compiled
def set_stride(state: State, steps: Steps, stride: int) -> None:
    """Each cable holds one step's bytes. The senders make up the difference, so what arrives goes on as before."""
    shared = state.globals[0]
    factor = stride / shared.stride
    shared.step, shared.stride, shared.calm_steps = shared.step // shared.stride * stride, stride, 0
    for index in range(len(steps.ports)):
        port = steps.ports[index]
        steps.details[index].landed *= factor
        port.capacity *= factor
        port.incoming *= factor
        port.sent *= factor
        port.clear = False
    for index in steps.busy_pairs[: shared.busy_pairs]:
        pair, pair_step = state.pairs[index], steps.pairs[index]
        pair_step.pace *= factor
        pair_step.received *= factor
        pair_step.allowed_before *= factor
        for place in range(pair.first_hop + 1, pair.first_hop + pair.hops):
            hop, before = steps.hops[place], state.hops[place].parent
            added = (factor - 1) * hop.arriving
            hop.arriving *= factor
            hop.arriving_marked *= factor
            pair.sent += added
            while before != NONE:
                steps.ports[state.hops[before].port].carried += added
                before = state.hops[before].parent
