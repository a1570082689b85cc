"""The claims about training traffic, on the fluid engine."""

from statistics import fmean

from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.schema import Scenario
from zcube.studies.claims.assumptions import Assumptions
from zcube.studies.claims.claim import NOT_TESTED, Claim, judge, reaches
from zcube.testbed.fluid.simulation import simulate
from zcube.testbed.io.settings import validate
from zcube.testbed.io.wording import between, signed
from zcube.testbed.statistics.ranking import RESOLUTION
from zcube.testbed.statistics.summaries import sample_interval
from zcube.traffic.workloads.collective.program import ProgramRecord

_PUBLISHED_MS = {"ZCube": 2.052, "HPN": 2.608, "ROFT": 4.511}
_ROFT_REMARK = "The paper's ns-3 has congestion control, which collisions upset; here links are shared perfectly."


def collective_claims(assumed: Assumptions) -> list[Claim]:
    specs_16, specs_64 = assumed.collectives.at_16, assumed.collectives.at_64
    zcube_s = _time_s(64, specs_64["ZCube"], "all-to-all")
    claims = []
    for name in ("ROFT", "HPN"):
        published = _PUBLISHED_MS[name] / _PUBLISHED_MS["ZCube"] - 1
        times_s = [_time_s(64, specs_64[name], "all-to-all", seed) for seed in range(1, assumed.seeds + 1)]
        excess = [time_s / zcube_s - 1 for time_s in times_s]
        interval = sample_interval(excess) or (0.0, 0.0)
        claims.append(
            Claim(
                f"All-to-all on 64 GPUs: {name} with ECMP, over ZCube",
                f"{signed(published)} ({_PUBLISHED_MS[name]} against {_PUBLISHED_MS['ZCube']} ms)",
                f"{signed(fmean(excess))} ({1000 * fmean(times_s):.3f} against {1000 * zcube_s:.3f} ms)",
                between(*interval),
                "fluid",
                f"64 MB, no PXN; {specs_64[name]}",
                judge({name: reaches({"change": fmean(excess), "ci95": interval}, published, assumed.enough)})[0],
                _ROFT_REMARK if name == "ROFT" else "",
            )
        )
    ties = (
        ("All-to-all on 64 GPUs, ideally balanced", 64, specs_64, ["all-to-all"]),
        ("All-reduce and all-to-all on 16 GPUs", 16, specs_16, ["all-reduce", "all-to-all"]),
    )
    for claim, gpus, specs, operations in ties:
        roft = f"{specs['ROFT']},policy=static"
        gaps = [_time_s(gpus, roft, name) / _time_s(gpus, specs["ZCube"], name) - 1 for name in operations]
        status = judge({claim: max(map(abs, gaps)) <= RESOLUTION})[0]
        claims.append(Claim(claim, "ROFT and ZCube tie", between(min(gaps), max(gaps)), "exact", "fluid", roft, status))
    published_text = "slower by 2.8% (ZCube), 9.0% (HPN), 46.9% (ROFT)"
    why = "That needs a model of a whole training step, with its compute; the testbed has only the collectives."
    return [*claims, Claim("Training with one leaf down", published_text, "–", "–", "–", "–", NOT_TESTED, why)]


def _time_s(gpus: int, spec: str, operation: str, seed: int = 1) -> float:
    """Return how long one collective of 64 MB takes on the fluid engine."""
    workload = {"type": "collective", "operation": operation, "size": "64MB"}
    document = {
        "name": "claims",
        "seed": seed,
        "cluster": {"gpus": gpus},
        "fabrics": {"only": spec},
        "workload": workload,
    }
    (record,) = simulate(make_jobs(validate(Scenario, document))[operation]["only"]).records.values()
    assert isinstance(record, ProgramRecord)
    return record.spans[0].time_s or 0.0
