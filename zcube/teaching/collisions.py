"""Lab 3: the student's two traffic patterns, and their cure for one of them."""

from statistics import fmean

from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.choices.user import UserChoice
from zcube.results.run import Run
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.scenarios.schema import Scenario
from zcube.teaching.checks import HANDOUTS, Lab, Wrong, require
from zcube.testbed.fluid.simulation import simulate


def _modelled(scenario: Scenario, policy: UserChoice | None = None) -> Measurement:
    """Run the scenario on the fluid model, whose times do not depend on the machine."""
    job = by_label(make_jobs(scenario, {"roft": policy} if policy else {}))["roft"]
    return Measurement(Run(job, simulate(job).outcomes))


def _played(file: str) -> Measurement:
    changes = {"workload.file": file, "workload.period_s": 1000}
    run = _modelled(load_scenario(HANDOUTS / "collisions/scenario.yaml", changes, labels=["roft"]))
    for _, src, dst, *_ in (outcome.transfer for outcome in run.run.outcomes if not outcome.over_fabric):
        raise Wrong(f"{file}: g{src} and g{dst} share a server, so that transfer uses NVLink and not the fabric")
    return run


def _ratios(run: Measurement) -> tuple[float, float]:
    """Two ratios: the ideal time over a lone transfer's time, and the time taken over the ideal time."""
    alone_s = fmean(8 * outcome.transfer.size_bytes / run.fabric.nic_bps for outcome in run.over_fabric)
    ideal_s = fmean(run.ideal_s[outcome.transfer.id] for outcome in run.over_fabric)
    return ideal_s / alone_s, fmean(outcome.completion_s or 0 for outcome in run.over_fabric) / ideal_s


def _slowest(run: Measurement) -> str:
    worst = max(run.over_fabric, key=lambda o: (o.completion_s or 0) / run.ideal_s[o.transfer.id])
    return " → ".join(worst.routes[0].nodes(run.fabric))


def _avoidable() -> None:
    run = _played("avoidable.csv")
    at_nics, in_fabric = _ratios(run)
    worst = max(run.over_fabric, key=lambda o: run.ideal_s[o.transfer.id] / o.transfer.size_bytes).transfer
    require(
        at_nics < 1.01,
        f"avoidable.csv: g{worst.src} → g{worst.dst} shares a NIC with another transfer, which no fabric can help",
    )
    require(
        in_fabric >= 1.4,
        f"avoidable.csv takes {in_fabric:.2f} times the ideal, not 1.4: send more up from one leaf at once",
    )


def _unavoidable() -> None:
    run = _played("unavoidable.csv")
    at_nics, in_fabric = _ratios(run)
    require(
        at_nics >= 2.99,
        f"unavoidable.csv: even an ideal fabric should take 3 times a lone transfer's time, not {at_nics:.2f}",
    )
    require(
        in_fabric <= 1.03, f"unavoidable.csv: the fabric adds {in_fabric - 1:.0%} of its own, most to {_slowest(run)}"
    )


def _cure() -> None:
    run = _modelled(load_scenario(HANDOUTS / "collisions/bursts.yaml"), UserChoice.in_file("cure.py:choose"))
    several = next((outcome.transfer for outcome in run.over_fabric if len(outcome.legs) > 1), None)
    require(not several, "choose must return one path: this NIC cannot put packets back in order")
    in_fabric = _ratios(run)[1]
    require(
        in_fabric <= 1.1,
        f"bursts.yaml takes {in_fabric:.2f} times the ideal, not 1.1: on some hop, {_slowest(run)} collides",
    )


LAB = Lab(
    "collisions",
    "Make ECMP collide; tell avoidable congestion from unavoidable",
    ("avoidable.csv", "unavoidable.csv", "cure.py"),
    {"avoidable": _avoidable, "unavoidable": _unavoidable, "cure": _cure},
)
