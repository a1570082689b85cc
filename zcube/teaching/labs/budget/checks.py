"""Prices the student's fabric with the planner, and serves their workload on it with the fluid model."""

from collections.abc import Callable

import pytest

from zcube.teaching.checking.submission import Submission
from zcube.teaching.given_fabric import given_fabric
from zcube.teaching.labs.budget.variant import KINDS, SWITCH_PORTS, Variant
from zcube.testbed.errors import located
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.wording import listed


@pytest.mark.check("the traffic", points=30)
@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("cache_gb", "Count a key and a value for each head, in each layer, for each token of the prompt."),
        ("traffic_gbps", "Multiply one cache by the requests in a second, and turn bytes into bits."),
    ],
)
def test_the_traffic(variant: Variant, submission: Submission, key: str, advice: str) -> None:
    given = submission.number(key)
    is_right = given == pytest.approx(getattr(variant.cluster, key), rel=0.01)
    assert is_right, f"You answered {given:g} for `{key}`, but that is not the value for your workload. {advice}"


@pytest.mark.check("the fabric", points=70)
def test_the_fabric(variant: Variant, submission: Submission, credit: Callable[[float], None]) -> None:
    cluster, spec = variant.cluster, submission.answer("fabric")
    assert spec.partition(",")[0].strip() in KINDS, (
        f"Your fabric is {spec!r:.40}, but the vendor sells only {listed(KINDS)}. Begin the spec with one of those."
    )
    fabric = given_fabric(spec, cluster.gpus, 8, cluster.nic_gbps, cluster.settings)
    ports = cluster.largest_switch(spec)
    assert ports <= SWITCH_PORTS, (
        f"Your fabric needs a switch of {format_rate(ports * fabric.nic_bps)}, but the largest on sale has "
        f"{format_rate(SWITCH_PORTS * fabric.nic_bps)}. Try another per_switch or per_leaf."
    )
    with located("Your fabric"):
        usd, ttft_s = cluster.usd(spec), cluster.ttft_s(spec)
    # It takes no thought to meet just one of the limits, so only a near miss earns much.
    credit(0.5 if usd <= 1.1 * variant.budget_usd and ttft_s <= 1.1 * variant.goal_s else 0.1)
    assert usd <= variant.budget_usd, (
        f"Your fabric costs ${usd:,.0f}, but the budget is ${variant.budget_usd:,}. Its P99 TTFT is {ttft_s:.2f} s. "
        "Try fewer links between switches, or another type of fabric."
    )
    assert ttft_s <= variant.goal_s, (
        f"Your fabric is within the budget, but its P99 TTFT is {ttft_s:.2f} s, and the goal is {variant.goal_s:g} s. "
        "Find its busiest links in the report. Try a fabric that has more of them, or that keeps the caches off them."
    )
