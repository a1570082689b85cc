"""Incremental max-min fairness, compiled by numba.

Flows with the same path have the same rate, so they are kept together in a *bundle*. A bundle counts what each of its
flows has sent, and keeps them in a heap by the count at which they end. A long backlog thus costs no more than its
paths do.

Rates are found by progressive filling. The rates of all *rising* bundles go up together until a link is full. That link
becomes the *bottleneck* of those that cross it, and they stop rising. After an event only the bundles that it can
affect are made to rise again, so the work does not depend on the size of the fabric.
"""

import numpy as np

from zcube.testbed.compiling import NONE, Index, Records, compiled
from zcube.testbed.fluid.heaps import heap_add, heap_remove, set_key

TOLERANCE = 1e-12  # rates that are this close differ only by rounding errors
SIMULTANEOUS = 1e-13  # and so do times

LINK = np.dtype(
    [
        ("capacity", "f8"),
        ("spare", "f8"),  # what is left by the bundles that are not rising
        ("load", "f8"),  # what it has carried since the time `since`
        ("since", "f8"),
        ("sent", "f8"),  # before that time
        ("rising", "i4"),  # how many flows rise on it
        ("held", "i4"),  # how many bundles it is the bottleneck of
        ("first", "i4"),  # of its entries
        ("next_marked", "i4"),
        ("marked", "i8"),
    ]
)
BUNDLE = np.dtype(
    [
        ("rate", "f8"),  # of each flow
        ("sent", "f8"),  # by each flow, at the time `since`
        ("since", "f8"),
        ("flows", "i4"),
        ("first", "i4"),  # the flow that ends first; in an unused bundle, the next unused one
        ("bottleneck", "i4"),  # NONE while it rises
        ("hops", "i4"),
    ]
)
# A flow ends when its bundle's `sent` reaches its `key`. In an unused flow, `bundle` is the next unused flow.
FLOW = np.dtype([("key", "f8"), ("left", "i4"), ("right", "i4"), ("parent", "i4"), ("bundle", "i4")])
# Hop h of bundle b is entry b * width + h. The entries that share a link form a doubly linked list.
ENTRY = np.dtype([("link", "i4"), ("next", "i4"), ("previous", "i4")])
TOTALS = np.dtype(
    [
        ("now", "f8"),
        ("load", "f8"),  # the sum over all flows of rate × hops
        ("peak_load", "f8"),
        ("running", "i8"),
        ("width", "i8"),
        ("first_marked", "i8"),
        ("unused_flow", "i8"),
        ("unused_bundle", "i8"),
        ("flows_made", "i8"),
        ("bundles_made", "i8"),
    ]
)

# totals, links, bundles, entries, flows; the latest bundle for each hash of a path; and two tournaments over the links:
# by the rate at which each would be full, and by the first end among the flows that each is the bottleneck of.
State = tuple[Records, Records, Records, Records, Records, Records, Records, Records]


@compiled
def add_flows(state: State, hops: Records, path_links: Records, sizes: Records, added: Records) -> None:
    """Start flows now, and put their numbers in `added`. `path_links` holds their paths, one after another."""
    totals, links, bundles, entries, flows, _, _, _ = state
    total, offset = totals[0], 0
    for index in range(len(sizes)):
        number = _bundle_for(state, path_links[offset : offset + hops[index]])
        offset += hops[index]
        bundle = bundles[number]
        if total["unused_flow"] == NONE:
            flow = total["flows_made"]
            total["flows_made"] += 1
        else:
            flow = total["unused_flow"]
            total["unused_flow"] = flows[flow]["bundle"]
        flows[flow]["key"] = bundle["sent"] + bundle["rate"] * (total["now"] - bundle["since"]) + sizes[index]
        flows[flow]["bundle"] = number
        bundle["first"] = heap_add(flows, bundle["first"], flow)
        if bundle["bottleneck"] != NONE:
            _let_rise(totals, links, bundles, entries, number)
        bundle["flows"] += 1
        total["running"] += 1
        total["load"] += bundle["rate"] * bundle["hops"]
        for entry in range(number * total["width"], number * total["width"] + bundle["hops"]):
            links[entries[entry]["link"]]["rising"] += 1
            _mark(totals, links, np.int64(entries[entry]["link"]))
        added[index] = flow


@compiled
def remove_flow(state: State, flow: int) -> float:
    """End a flow now. Returns the size that it had not yet sent."""
    totals, links, bundles, entries, flows, _, _, _ = state
    total, number = totals[0], flows[flow]["bundle"]
    bundle = bundles[number]
    left: float = flows[flow]["key"] - bundle["sent"] - bundle["rate"] * (total["now"] - bundle["since"])
    bundle["first"] = heap_remove(flows, bundle["first"], flow)
    _release(totals, links, bundles, entries, flows, flow)
    return max(0.0, left)


@compiled
def set_capacity(state: State, index: int, capacity: float) -> None:
    totals, links, bundles, entries, _, _, _, _ = state
    link = links[index]
    link["spare"] += capacity - link["capacity"]
    link["capacity"], entry = capacity, link["first"]
    while entry != NONE:
        if bundles[entry // totals[0]["width"]]["bottleneck"] != NONE:
            _let_rise(totals, links, bundles, entries, entry // totals[0]["width"])
        entry = entries[entry]["next"]
    _mark(totals, links, index)


@compiled
def set_capacities(state: State, indices: Records, capacities: Records) -> None:
    links = state[1]
    for place in range(len(indices)):
        link = links[indices[place]]
        if link["first"] == NONE:
            link["capacity"] = link["spare"] = capacities[place]
        elif link["capacity"] != capacities[place]:
            set_capacity(state, indices[place], capacities[place])


@compiled
def settle(state: State) -> None:
    """Bring all rates, and the times at which flows will end, up to date."""
    totals, links, bundles, entries, flows, _, full_at, ends = state
    width, level = totals[0]["width"], 0.0
    while True:
        _reopen_marked(state)
        if full_at[1]["key"] == np.inf:
            return
        index = full_at[1]["winner"]
        link = links[index]
        share = link["spare"] / link["rising"] if link["rising"] else np.inf
        if share > full_at[1]["key"] * (1 + TOLERANCE) and share > level:  # other links have stopped some of its flows
            set_key(full_at, index, share)
            continue
        level = max(level, share)

        # A full link must have no flow that is faster than those that it holds back.
        taken, entry = 0.0, link["first"]
        while entry != NONE:
            bundle = bundles[entry // width]
            if bundle["bottleneck"] != NONE and bundle["rate"] > level * (1 + 4 * TOLERANCE):
                _let_rise(totals, links, bundles, entries, entry // width)
            elif bundle["bottleneck"] != NONE:
                taken += bundle["rate"] * bundle["flows"]
            entry = entries[entry]["next"]
        link["spare"] = link["capacity"] - taken  # this also clears the rounding errors that it has gathered
        if link["marked"]:
            continue
        share = link["spare"] / link["rising"]
        level = max(level, share)
        set_key(ends, index, _hold_back(totals, links, bundles, entries, flows, index, share if share > 0 else level))
        set_key(full_at, index, np.inf)


@compiled
def advance(state: State, until: float, ended: Records) -> int:
    """Move on to that time, or to the next end if it is sooner. Returns how many flows it has put in `ended`."""
    totals, links, bundles, entries, flows, _, _, ends = state
    settle(state)
    total, count = totals[0], 0
    if min(until, ends[1]["key"]) > total["now"]:
        total["peak_load"] = max(total["peak_load"], total["load"])
        total["now"] = min(until, ends[1]["key"])
    latest = total["now"] * (1 + SIMULTANEOUS)
    while ends[1]["key"] <= latest and ends[1]["key"] < np.inf:
        index = ends[1]["winner"]
        entry = links[index]["first"]
        while entry != NONE:
            bundle = bundles[entry // total["width"]]
            while bundle["bottleneck"] == index and bundle["first"] != NONE:
                flow = np.int64(bundle["first"])
                if bundle["since"] + (flows[flow]["key"] - bundle["sent"]) / bundle["rate"] > latest:
                    break
                bundle["first"] = heap_remove(flows, bundle["first"], flow)
                ended[count] = flow
                count += 1
            entry = entries[entry]["next"]
        set_key(ends, index, np.inf)
        _mark(totals, links, index)
    return count


@compiled
def release_flows(state: State, ended: Records) -> None:
    """Free the links and the numbers of the flows that `advance` has ended."""
    totals, links, bundles, entries, flows, _, _, _ = state
    for flow in ended:
        _release(totals, links, bundles, entries, flows, np.int64(flow))


@compiled
def replay(state: State, batch: tuple[Records, ...], first: int, until: float, events: int) -> int:
    """Play flows whose starts are known, from flow `first`, until that time or for so many events.

    Returns the first flow that has not yet started.
    """
    starts, hops, offsets, path_links, sizes, ends, index_of, numbers = batch
    total = state[0][0]
    for _ in range(events):
        last = first
        while last < len(starts) and starts[last] <= total["now"]:
            last += 1
        add_flows(state, hops[first:last], path_links[offsets[first] :], sizes[first:last], numbers)
        for index in range(first, last):
            index_of[numbers[index - first]] = index
        first = last
        if total["now"] >= until or (first == len(starts) and not total["running"]):
            break
        ended = numbers[: advance(state, min(until, starts[first]) if first < len(starts) else until, numbers)]
        release_flows(state, ended)
        for flow in ended:
            ends[index_of[flow]] = total["now"]
    return first


@compiled
def _mark(totals: Records, links: Records, link: Index) -> None:
    """Note that a link's flows or capacity have changed."""
    if not links[link]["marked"]:
        links[link]["marked"], links[link]["next_marked"] = 1, totals[0]["first_marked"]
        totals[0]["first_marked"] = link


@compiled
def _reopen_marked(state: State) -> None:
    """Let the bundles rise whose bottlenecks are marked. That marks their other links in turn."""
    totals, links, bundles, entries, _, _, full_at, ends = state
    total, reopened = totals[0], NONE
    while total["first_marked"] != NONE:
        index = total["first_marked"]
        link = links[index]
        total["first_marked"] = link["next_marked"]
        link["next_marked"], reopened = reopened, index
        entry = link["first"]
        while link["held"]:
            if bundles[entry // total["width"]]["bottleneck"] == index:
                _let_rise(totals, links, bundles, entries, entry // total["width"])
            entry = entries[entry]["next"]
    while reopened != NONE:
        link = links[reopened]
        link["sent"] += link["load"] * (total["now"] - link["since"])
        link["load"], link["since"] = link["capacity"] - link["spare"], total["now"]
        set_key(ends, reopened, np.inf)
        set_key(full_at, reopened, link["spare"] / link["rising"] if link["rising"] else np.inf)
        link["marked"], reopened = 0, link["next_marked"]


@compiled
def _let_rise(totals: Records, links: Records, bundles: Records, entries: Records, number: int) -> None:
    bundle, first = bundles[number], number * totals[0]["width"]
    links[bundle["bottleneck"]]["held"] -= 1
    bundle["bottleneck"] = NONE
    for entry in range(first, first + bundle["hops"]):
        link = links[entries[entry]["link"]]
        link["spare"] += bundle["rate"] * bundle["flows"]
        link["rising"] += bundle["flows"]
        if not link["marked"]:
            _mark(totals, links, np.int64(entries[entry]["link"]))


@compiled
def _hold_back(
    totals: Records, links: Records, bundles: Records, entries: Records, flows: Records, index: int, rate: float
) -> float:
    """Make a link the bottleneck of the bundles that rise on it. Returns the time at which their first flow ends."""
    total, first_end, entry = totals[0], np.inf, links[index]["first"]
    while links[index]["rising"]:
        number = entry // total["width"]
        bundle = bundles[number]
        if bundle["bottleneck"] == NONE:
            if abs(rate - bundle["rate"]) > TOLERANCE * rate:
                bundle["sent"] += bundle["rate"] * (total["now"] - bundle["since"])
                total["load"] += (rate - bundle["rate"]) * bundle["flows"] * bundle["hops"]
                bundle["rate"], bundle["since"] = rate, total["now"]
            bundle["bottleneck"] = index
            links[index]["held"] += 1
            for hop in range(number * total["width"], number * total["width"] + bundle["hops"]):
                link = links[entries[hop]["link"]]
                link["spare"] -= bundle["rate"] * bundle["flows"]
                link["load"] = link["capacity"] - link["spare"]
                link["rising"] -= bundle["flows"]
            end = bundle["since"] + (flows[bundle["first"]]["key"] - bundle["sent"]) / bundle["rate"]
            first_end = min(first_end, end)
        entry = entries[entry]["next"]
    return first_end


@compiled
def _bundle_for(state: State, path: Records) -> int:
    """Find a path's bundle, or make one. If hashes collide, a path gets a second bundle, which is harmless."""
    totals, links, bundles, entries, _, by_hash, _, _ = state
    total, code = totals[0], 0
    for link in path:
        code = (code + link + 1) * 1_000_003 % 2_147_483_647
    number = np.int64(by_hash[code % len(by_hash)])
    same = bundles[number]["flows"] > 0 and bundles[number]["hops"] == len(path)
    for hop in range(len(path)):
        same = same and entries[number * total["width"] + hop]["link"] == path[hop]
    if same:
        return int(number)
    if total["unused_bundle"] == NONE:
        number = total["bundles_made"]
        total["bundles_made"] += 1
    else:
        number = total["unused_bundle"]
        total["unused_bundle"] = bundles[number]["first"]
    by_hash[code % len(by_hash)] = number
    bundle = bundles[number]
    bundle["rate"], bundle["sent"], bundle["since"] = 0.0, 0.0, total["now"]
    bundle["first"], bundle["bottleneck"], bundle["hops"] = NONE, NONE, len(path)
    for hop in range(len(path)):
        entry, following = number * total["width"] + hop, links[path[hop]]["first"]
        entries[entry]["link"], entries[entry]["next"], entries[entry]["previous"] = path[hop], following, NONE
        if following != NONE:
            entries[following]["previous"] = entry
        links[path[hop]]["first"] = entry
    return int(number)


@compiled
def _release(totals: Records, links: Records, bundles: Records, entries: Records, flows: Records, flow: Index) -> None:
    """Take a flow that has left its heap off its links, and its bundle too if that is now empty."""
    total, number = totals[0], flows[flow]["bundle"]
    bundle = bundles[number]
    flows[flow]["bundle"], total["unused_flow"] = total["unused_flow"], flow
    bundle["flows"] -= 1
    total["running"] -= 1
    total["load"] -= bundle["rate"] * bundle["hops"]
    for hop in range(number * total["width"], number * total["width"] + bundle["hops"]):
        entry = entries[hop]
        link = links[entry["link"]]
        if bundle["bottleneck"] == NONE:
            link["rising"] -= 1
        else:
            link["spare"] += bundle["rate"]
        _mark(totals, links, np.int64(entry["link"]))
        if not bundle["flows"]:
            if entry["previous"] == NONE:
                link["first"] = entry["next"]
            else:
                entries[entry["previous"]]["next"] = entry["next"]
            if entry["next"] != NONE:
                entries[entry["next"]]["previous"] = entry["previous"]
            if link["first"] == NONE:
                link["spare"] = link["capacity"]
    if not bundle["flows"]:
        if bundle["bottleneck"] != NONE:
            links[bundle["bottleneck"]]["held"] -= 1
        bundle["first"], total["unused_bundle"] = total["unused_bundle"], number
