"""Runs the student's two traffic patterns, and their cure, on the fluid model."""

from collections.abc import Callable
from statistics import fmean

import pytest

from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.choices.user import UserChoice
from zcube.teaching.checking.submission import Submission
from zcube.teaching.labs.collisions.variant import Variant
from zcube.teaching.modelled import modelled
from zcube.testbed.plugins.functions import BuiltInFunction

Credit = Callable[[float], None]


@pytest.mark.check("avoidable", points=30)
def test_avoidable(variant: Variant, submission: Submission, credit: Credit) -> None:
    run = _played(variant, submission, "avoidable.csv")
    for _, src, dst, *_ in (outcome.transfer for outcome in run.over_fabric):
        for gpu, leaf, role in ((src, variant.from_leaf, "sender"), (dst, variant.to_leaf, "receiver")):
            assert not leaf or gpu in variant.gpus_on(leaf), (
                f"Your avoidable.csv has g{src} → g{dst}, but g{gpu} is not on leaf{leaf}. Every {role} must be on "
                "that leaf. The handout says which GPUs share a leaf."
            )
    at_nics, in_fabric = _ratios(run)
    worst = max(run.over_fabric, key=lambda o: run.ideal_s[o.transfer.id] / o.transfer.size_bytes).transfer
    assert at_nics < 1.01, (
        f"In your avoidable.csv, g{worst.src} → g{worst.dst} shares a NIC with another transfer. No fabric can avoid "
        "that congestion. Give each transfer its own sender and its own receiver."
    )
    credit((in_fabric - 1) / 0.4 * 0.7)
    assert in_fabric >= 1.4, (
        f"Your avoidable.csv takes {in_fabric:.2f} times the ideal, but it must take at least 1.4 times. "
        "Send more transfers up from one leaf at the same moment."
    )


@pytest.mark.check("unavoidable", points=30)
def test_unavoidable(variant: Variant, submission: Submission, credit: Credit) -> None:
    run = _played(variant, submission, "unavoidable.csv")
    for _, src, dst, *_ in (outcome.transfer for outcome in run.over_fabric):
        assert variant.receiver in (None, dst), (
            f"Your unavoidable.csv has g{src} → g{dst}, but every transfer must go to g{variant.receiver}. "
            "Change the column dst."
        )
    at_nics, in_fabric = _ratios(run)
    credit(0.3 if at_nics > 1.5 else 0)
    is_exact = variant.receiver is None or at_nics < variant.slowdown + 0.01
    assert at_nics > variant.slowdown - 0.01 and is_exact, (  # noqa: PT018 (one hint serves both sides)
        f"On an ideal fabric, your unavoidable.csv takes {at_nics:.2f} times as long as one transfer alone, but it "
        f"must take {variant.slowdown} times as long. Change how many transfers share one NIC at the same moment."
    )
    credit(0.6)
    assert in_fabric <= 1.03, (
        f"In your unavoidable.csv, the fabric adds {in_fabric - 1:.0%} to the time, but it may add at most 3%. "
        f"The path {_slowest(run)} loses the most. Choose transfers that cannot collide before they reach the NIC."
    )


@pytest.mark.check("cure", points=40)
def test_cure(variant: Variant, submission: Submission, credit: Credit) -> None:
    choose = UserChoice("choose", BuiltInFunction(submission.function("cure.py", "choose")))
    run = modelled("fluid", variant.spec, variant.bursts, choose)
    assert all(len(outcome.legs) == 1 for outcome in run.over_fabric), (
        "Your choose returned several paths for one transfer, but this NIC cannot put packets back in order. "
        "Return one of request.paths."
    )
    in_fabric = _ratios(run)[1]
    assert in_fabric <= 1.1, (
        f"With your choose, bursts.yaml takes {in_fabric:.2f} times the ideal, but it may take at most 1.1 times. "
        f"The path {_slowest(run)} shares a link with another transfer. Look at the load of every port of a path."
    )
    credit(0.25)
    used = {run.fabric.port_name(port) for outcome in run.over_fabric for port in outcome.routes[0].ports}
    for port in variant.reserved:
        assert port not in used, (
            f"Your choose sent a transfer out of {port}, but that port is reserved. "
            "Leave out every path whose `ports` has a reserved port."
        )


def _played(variant: Variant, submission: Submission, file: str) -> Measurement:
    submission.path(file)
    run = modelled(
        "fluid", variant.spec, {"type": "flows", "file": file, "queue_pairs": 1, "repeat": 40, "period_s": 1000}
    )
    for outcome in run.run.outcomes:
        _, src, dst, size_bytes, *_ = outcome.transfer
        assert outcome.over_fabric, (
            f"Your {file} has g{src} → g{dst}, but those GPUs share a server, so they use NVLink and not the fabric. "
            "Choose GPUs in different servers."
        )
        assert not variant.size_gb or size_bytes == variant.size_gb * 10**9, (
            f"Your {file} sends {size_bytes / 1e9:g} GB from g{src} to g{dst}, but each of your transfers must have "
            f"{variant.size_gb} GB. Write {variant.size_gb}GB in the column bytes."
        )
    return run


def _ratios(run: Measurement) -> tuple[float, float]:
    """Two ratios: the ideal time over a lone transfer's time, and the time taken over the ideal time."""
    alone_s = fmean(8 * outcome.transfer.size_bytes / run.fabric.nic_bps for outcome in run.over_fabric)
    ideal_s = fmean(run.ideal_s[outcome.transfer.id] for outcome in run.over_fabric)
    return ideal_s / alone_s, fmean(outcome.completion_s or 0 for outcome in run.over_fabric) / ideal_s


def _slowest(run: Measurement) -> str:
    worst = max(run.over_fabric, key=lambda o: (o.completion_s or 0) / run.ideal_s[o.transfer.id])
    return " → ".join(worst.routes[0].nodes(run.fabric))
