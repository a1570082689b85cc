"""The pieces of a capacity study that can run side by side. Each is a function of one argument."""

from collections.abc import Mapping
from typing import NamedTuple

from zcube.studies.capacity.results import Confirmation, DeadLeaf, Found, Point
from zcube.studies.capacity.search import RESOLUTION, Search
from zcube.studies.capacity.setups import Setup, serving_of
from zcube.testbed.errors import InputError
from zcube.testbed.io.remarks import collected_remarks

_USUAL_SHARE = 0.9  # of the estimate, at which a first search begins
_CURVE_SHARES = (0.35, 0.7, 1.15)  # of the capacity
_CONFIRMED_WITHIN = 0.05


class OnFabric(NamedTuple):
    setup: Setup
    label: str
    requests_per_s: float = 0.0  # its capacity, once that is known
    bound_per_s: float = 0.0  # of the search that found it
    engine: str = "fluid"


class First(NamedTuple):
    found: Found
    split: tuple[int, int] | None  # the prefill and the decode servers, if the best were searched for
    splits: dict[int, float]


def first_search(task: OnFabric) -> First:
    return First(_search(task.setup, task.label, _USUAL_SHARE * task.setup.estimate_per_s, 0.25), None, {})


def best_split(task: OnFabric) -> First:
    """Climb from the scenario's own split, in steps that halve. The servers in use stay as many."""
    setup, label = task.setup, task.label
    with collected_remarks(pass_on=False):
        job = setup.job(label)
    prefill, decode = serving_of(job)[1].deployment.pools
    size = job.fabric.gpus_per_server
    units = [max(1, pool.layout.gpus // size) for pool in (prefill, decode)]
    start, others = (len(pool.instances) * pool.layout.tp // size for pool in (prefill, decode))
    total = start + others
    choices = [count for count in range(units[0], total, units[0]) if (total - count) % units[1] == 0]
    found = {start: first_search(task).found}
    best, step = choices.index(start), max(1, len(choices) // 4)
    while step:
        near = [index for index in (best + step, best - step) if 0 <= index < len(choices)]
        for index in near:
            count, to_beat = choices[index], found[choices[best]].requests_per_s
            if count not in found:
                changed = setup.changed({"prefill_servers": count, "decode_servers": total - count})
                found[count] = _search(changed, label, to_beat or _USUAL_SHARE * setup.estimate_per_s, 0.12)
            if found[count].requests_per_s > to_beat:
                best = index
                break
        else:
            step //= 2
    rates = {count: found[count].requests_per_s for count in sorted(found)}
    return First(found[choices[best]], (choices[best], total - choices[best]), rates)


def search_again(tasks: Mapping[str, OnFabric]) -> dict[str, Found] | str:
    """Search each fabric under other settings. If those cannot be served, returns why not."""
    found, shift = {}, None
    try:
        for label, task in tasks.items():
            with collected_remarks(pass_on=False):
                search = Search(task.setup, label)
            # The first fabric is expected to move as compute's bound does, and the others as the first did.
            hint_per_s = task.requests_per_s * (shift or search.bound_per_s / task.bound_per_s)
            found[label] = search.run(hint_per_s / (1 + RESOLUTION / 2), RESOLUTION)
            shift = found[label].requests_per_s / task.requests_per_s if task.requests_per_s else shift
    except InputError as error:
        return str(error)
    return found


def latency_curve(task: OnFabric) -> list[Point]:
    with collected_remarks(pass_on=False):
        return Search(task.setup, task.label).points(share * task.requests_per_s for share in _CURVE_SHARES)


def dead_leaf(task: OnFabric) -> DeadLeaf | None:
    """Of the leaves of the first prefill GPU and of the first decode GPU, the one whose loss hurts most."""
    with collected_remarks(pass_on=False):
        job = task.setup.job(task.label)
        fabric, gpus = job.fabric, [pool.instances[0][0] for pool in serving_of(job)[1].deployment.pools]
        if fabric.switchless:
            return None
        leaves = dict.fromkeys(fabric.names[fabric.far_node(port)] for gpu in gpus for port in fabric.ports_of[gpu])
        searches = {leaf: Search(task.setup, task.label, dead_leaf=leaf) for leaf in leaves}
        leaf = max(searches, key=lambda leaf: searches[leaf].point(task.requests_per_s).excess)
        found = searches[leaf].run(task.requests_per_s, 2 * RESOLUTION, 2 * RESOLUTION)
    left_per_s = min(found.requests_per_s, task.requests_per_s)  # this search is coarser, and may overshoot
    return DeadLeaf(
        leaf=leaf, requests_per_s=left_per_s, change=left_per_s / task.requests_per_s - 1, limit=found.limit
    )


def confirm(task: OnFabric) -> Confirmation:
    with collected_remarks(pass_on=False):
        search = Search(task.setup, task.label, task.engine)
        found = search.run(task.requests_per_s, _CONFIRMED_WITHIN, _CONFIRMED_WITHIN)
    change = found.requests_per_s / task.requests_per_s - 1
    return Confirmation(engine=task.engine, requests_per_s=found.requests_per_s, change=change, points=found.points)


def _search(setup: Setup, label: str, hint_per_s: float, first_step: float) -> Found:
    with collected_remarks(pass_on=False):  # the scenario's remarks have been made already
        return Search(setup, label).run(hint_per_s, first_step)
