"""Incremental max-min fairness, compiled by numba.

Each link has a level: the most that it lets one flow have, or infinity if it is not full. A flow runs at
the lowest level on its path. When a link's flows change, its level is worked out again from what the
other links allow them; each flow whose rate moves marks its other links in turn. Once nothing is marked,
every flow has a full link on which no flow is faster, which is the definition of max-min fairness. The
work is thus proportional to the flows that an event affects, not to the size of the fabric.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

NONE = -1
TOLERANCE = 1e-10

LINK = np.dtype([("capacity", "f8"), ("level", "f8"), ("first", "i8"), ("next_marked", "i8"), ("marked", "i8")])
FLOW = np.dtype([("rate", "f8"), ("left", "f8"), ("since", "f8"), ("end", "f8"), ("hops", "i8")])
# Hop h of flow f is entry f * width + h. The entries that share a link form a doubly linked list.
ENTRY = np.dtype([("link", "i8"), ("next", "i8"), ("previous", "i8")])
# `load` is the sum over all flows of rate × hops.
TOTALS = np.dtype([("first_marked", "i8"), ("last_marked", "i8"), ("width", "i8"), ("load", "f8")])

Records = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    try:
        return cast(F, njit(cache=True)(function))
    except RuntimeError:  # nowhere to keep the compiled code, as for a user without a home
        return cast(F, njit(function))


@compiled
def add_flow(
    links: Records, flows: Records, entries: Records, totals: Records, flow: int, path: Records, size: float
) -> None:
    flows[flow]["left"] = size
    flows[flow]["hops"] = len(path)
    for hop in range(len(path)):
        entry, link = flow * totals[0]["width"] + hop, path[hop]
        following = links[link]["first"]
        entries[entry]["link"] = link
        entries[entry]["next"] = following
        entries[entry]["previous"] = NONE
        if following != NONE:
            entries[following]["previous"] = entry
        links[link]["first"] = entry
        mark(links, totals, link)


@compiled
def remove_flow(links: Records, flows: Records, entries: Records, totals: Records, tree: Records, flow: int) -> None:
    for hop in range(flows[flow]["hops"]):
        entry = entries[flow * totals[0]["width"] + hop]
        if entry["previous"] == NONE:
            links[entry["link"]]["first"] = entry["next"]
        else:
            entries[entry["previous"]]["next"] = entry["next"]
        if entry["next"] != NONE:
            entries[entry["next"]]["previous"] = entry["previous"]
        mark(links, totals, entry["link"])
    totals[0]["load"] -= flows[flow]["rate"] * flows[flow]["hops"]
    flows[flow]["rate"] = 0.0
    _set_end(flows, tree, flow, np.inf)


@compiled
def settle(
    links: Records, flows: Records, entries: Records, totals: Records, tree: Records, scratch: Records, now: float
) -> None:
    """Bring all rates, and the times at which flows will end, up to date."""
    state = totals[0]
    width = state["width"]
    while state["first_marked"] != NONE:
        index = state["first_marked"]
        link = links[index]
        state["first_marked"] = link["next_marked"]

        count, entry = 0, link["first"]
        while entry != NONE:
            scratch[count] = _allowed_elsewhere(links, flows, entries, width, entry)
            count, entry = count + 1, entries[entry]["next"]
        link["level"] = _level(link["capacity"], scratch, count)

        count, entry = 0, link["first"]
        while entry != NONE:
            flow = flows[entry // width]
            rate = min(link["level"], scratch[count])
            if abs(rate - flow["rate"]) > TOLERANCE * flow["rate"]:
                flow["left"] = max(0.0, flow["left"] - flow["rate"] * (now - flow["since"]))
                state["load"] += (rate - flow["rate"]) * flow["hops"]
                flow["rate"], flow["since"] = rate, now
                _set_end(flows, tree, entry // width, now + flow["left"] / rate)
                for hop in range(flow["hops"]):
                    mark(links, totals, entries[entry - entry % width + hop]["link"])
            count, entry = count + 1, entries[entry]["next"]
        link["marked"] = 0


@compiled
def _allowed_elsewhere(links: Records, flows: Records, entries: Records, width: int, entry: int) -> float:
    allowed, first = np.inf, entry - entry % width
    for other in range(first, first + flows[entry // width]["hops"]):
        if other != entry:
            allowed = min(allowed, links[entries[other]["link"]]["level"])
    return allowed


@compiled
def _level(capacity: float, demands: Records, count: int) -> float:
    """Find a link's level by water-filling: flows that want less than an equal share leave the rest to the others."""
    level, satisfied = 0.0, -1
    while True:
        spare, below = capacity, 0
        for index in range(count):
            if demands[index] <= level:
                spare, below = spare - demands[index], below + 1
        if below == count:
            return np.inf
        if below <= satisfied:
            return level
        level, satisfied = spare / (count - below), below


@compiled
def mark(links: Records, totals: Records, link: int) -> None:
    if links[link]["marked"]:
        return
    state = totals[0]
    links[link]["marked"], links[link]["next_marked"] = 1, NONE
    if state["first_marked"] == NONE:
        state["first_marked"] = link
    else:
        links[state["last_marked"]]["next_marked"] = link
    state["last_marked"] = link


@compiled
def _set_end(flows: Records, tree: Records, flow: int, end: float) -> None:
    """`tree` is a tournament over the flows' ends: `tree[1]` is the flow that ends first."""
    flows[flow]["end"] = end
    node = (len(flows) + flow) // 2
    while node:
        left, right = tree[2 * node], tree[2 * node + 1]
        winner = left if flows[left]["end"] <= flows[right]["end"] else right
        if winner == tree[node] and winner != flow:
            return
        tree[node] = winner
        node //= 2
