"""Checks the student's fixes for a miswired fabric, their detour, and their own fabric with each switch down."""

import itertools
import re
from collections.abc import Callable

import pytest

from zcube.controllers.policies.registry import make_policy
from zcube.planning.cabling.check import wires
from zcube.teaching.checking.submission import Submission
from zcube.teaching.given_fabric import given_fabric
from zcube.teaching.labs.repair.variant import SPEC, Variant
from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.formats.listing import End, cables_of
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.events import cables_named

Credit = Callable[[float], None]

_END = r"(\w+)(?:: ?| port |-eth|:eth|:swp|:g\d+p)(\d+)"
_STEP = re.compile(rf"(swap|move|connect) {_END},? (?:(?:to|and|with) )?{_END}")


@pytest.mark.check("fixes", points=50)
def test_fixes(variant: Variant, submission: Submission, credit: Credit) -> None:
    fixes, plan, cabling = submission.answers("fixes"), variant.plan, wires(cables_of(variant.as_built))
    at_first, refusals = _wrong_ends(plan, cabling), []
    for fix in fixes:
        try:
            cabling = _after(fix, cabling)
        except InputError as error:
            refusals.append(str(error))
    wrong = _wrong_ends(plan, cabling)
    credit(min(0.8, 1 - len(wrong) / len(at_first)))
    assert not refusals, refusals[0]
    if broken := [end for end in wrong if end not in at_first]:
        pytest.fail(
            f"Your fixes change the cable at {broken[0]}, but that cable was right. Remove or correct that step."
        )
    assert not wrong, (
        f"After your fixes, {len(wrong)} ports still differ from the plan. Before them, {len(at_first)} did. Look for "
        "evidence that none of your steps explains. Every mistake needs one step."
    )
    assert len(fixes) <= len(variant.mistakes), (
        f"Your {len(fixes)} steps fix the cabling, but {len(variant.mistakes)} are enough. "
        "Use one swap where two plugs have changed places."
    )


@pytest.mark.check("detour", points=20)
def test_detour(variant: Variant, submission: Submission, credit: Credit) -> None:
    path, fabric, best = submission.answers("detour"), build_fabric(SPEC), variant.detours[0]
    assert (path[0], path[-1]) == (best[0], best[-1]), (
        f"Your detour goes from {path[0]:.20} to {path[-1]:.20}, but it must go from {best[0]} to {best[-1]}. "
        "List every node in order, with both GPUs."
    )
    assert variant.dead_leaf not in path, f"Your detour crosses {variant.dead_leaf}, but it is dead. Go round it."
    for node in path[1:-1]:
        assert node[:1] != "g", f"Your detour crosses {node:.20}, but GPUs never forward packets. Use only switches."
    with located("Your detour cannot be followed"):
        for link in itertools.pairwise(path):
            cables_named(fabric, "-".join(link))
    credit(0.25)
    assert len(path) == len(best), (
        f"Your detour works, but with {len(path) - 2} switches it is not a shortest one. Use fewer."
    )
    credit(0.5)
    assert variant.busiest(path) == variant.busiest(best), (
        f"The busiest link of your detour has a load of {variant.busiest(path)}%, but another path is less busy. "
        "Look up each link in loads.csv, in the direction of travel."
    )


@pytest.mark.check("a fabric that survives", points=30)
def test_survivor(variant: Variant, submission: Submission) -> None:
    cluster, spec = variant.cluster, submission.answer("fabric")
    fabric = given_fabric(spec, cluster.gpus, cluster.per_server, cluster.nic_gbps, cluster.settings)
    assert not fabric.switchless, (
        "Your fabric has no switches, but these GPUs cannot forward. Choose one with switches."
    )
    assert len(fabric.switches) <= cluster.most_switches, (
        f"Your fabric has {len(fabric.switches)} switches, but you may have only {cluster.most_switches}. "
        "Put more GPUs on each switch, or do without a spine."
    )
    pairs = [pair for pair in itertools.permutations(range(fabric.gpus), 2) if not fabric.same_server(*pair)]
    for switch in fabric.switch_nodes:
        name, capacity_bps = fabric.names[switch], fabric.capacity_bps(switch)
        assert capacity_bps <= cluster.switch_gbps * 1e9, (
            f"In your fabric, {name} needs {format_rate(capacity_bps)}, but a switch has only "
            f"{format_rate(cluster.switch_gbps * 1e9)}. Put fewer GPUs on each switch."
        )
        policy = make_policy(fabric).without(cables_named(fabric, name))
        for src, dst in pairs:
            assert policy.candidates(src, dst), (
                f"In your fabric, g{src} cannot reach g{dst} when {name} is down. "
                "Choose a fabric in which every GPU is on two different switches."
            )


def _after(fix: str, cabling: dict[End, End]) -> dict[End, End]:
    if not (step := _STEP.fullmatch(fix)):
        raise InputError(f"You wrote {fix!r:.60}, but that is not a step. Write it like 'move leaf1:3 leaf1:4'.")
    a, b = End(step[2], step[3]), End(step[4], step[5])
    for end, needs_cable in ((a, step[1] != "connect"), (b, step[1] == "swap")):
        if (end in cabling) != needs_cable:
            state = "has no" if needs_cable else "already has a"
            raise InputError(
                f"You wrote '{fix}', but at that moment {end} {state} cable. Check the ports, and their order."
            )
    other = {a: b, b: a}
    return cabling | other if step[1] == "connect" else {other.get(x, x): other.get(y, y) for x, y in cabling.items()}


def _wrong_ends(plan: dict[End, End], cabling: dict[End, End]) -> list[End]:
    return [end for end in sorted(plan.keys() | cabling.keys()) if plan.get(end) != cabling.get(end)]
