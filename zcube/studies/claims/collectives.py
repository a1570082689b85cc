"""The claims about training traffic."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from zcube.engines.engine import record_run
from zcube.engines.registry import find_engine
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import with_overrides
from zcube.scenarios.schema import Scenario
from zcube.studies.claims.assumptions import Assumptions, Overrides
from zcube.studies.claims.claim import NOT_TESTED, Claim, judge, reaches
from zcube.studies.workers import Workers
from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import validate
from zcube.testbed.io.wording import between, signed
from zcube.testbed.statistics.ranking import RESOLUTION
from zcube.testbed.statistics.summaries import sample_interval
from zcube.traffic.workloads.collective.program import ProgramRecord

_PUBLISHED_MS = {"ZCube": 2.052, "HPN": 2.608, "ROFT": 4.511}
_ROFT_REMARK = (
    "The paper's own max-min model shows its gap too (4.841 against 2.011 ms), so congestion control is not its "
    "cause. The paper does not give the shape of this ROFT."
)
_AS_IN_THE_PAPER = {"workload.pxn": True, "roce.link_delay_us": 5, "roce.switch_delay_us": 0}


def collective_claims(assumed: Assumptions, workers: Workers) -> list[Claim]:
    specs_16, specs_64 = assumed.collectives.at_16, assumed.collectives.at_64
    claims = list(_all_to_all_claims(assumed, workers, "fluid", "no PXN", {"fluid": {}}, ""))
    if set_ups := assumed.collectives.on_roce:
        claims += _all_to_all_claims(assumed, workers, "roce", "no PXN", set_ups, ", on RoCE")
        with_pxn = {name: keys | _AS_IN_THE_PAPER for name, keys in set_ups.items()}
        claims += _all_to_all_claims(
            assumed, workers, "roce", "PXN and 5 µs links, as in the paper", with_pxn, ", on RoCE with PXN"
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


def _all_to_all_claims(
    assumed: Assumptions, workers: Workers, engine: str, variant: str, set_ups: Mapping[str, Overrides], suffix: str
) -> Iterator[Claim]:
    """A claim for the ROFT and one for HPN. Each covers all the set-ups, and has `suffix` after its name."""
    specs, seeds = assumed.collectives.at_64, range(1, assumed.seeds + 1)
    calls = (
        ((set_up, name, seed), _document(64, spec, "all-to-all", {"engine": engine, "seed": seed} | keys))
        for set_up, keys in set_ups.items()
        for name, spec in specs.items()
        for seed in seeds
    )
    times_s = dict(workers.each(_collective_s, calls))
    for name in ("ROFT", "HPN"):
        published, changes, texts = _PUBLISHED_MS[name] / _PUBLISHED_MS["ZCube"] - 1, {}, []
        for set_up in set_ups:
            own_s, zcube_s = ([times_s[set_up, fabric, seed] for seed in seeds] for fabric in (name, "ZCube"))
            excess = [one / other - 1 for one, other in zip(own_s, zcube_s, strict=True)]
            changes[set_up] = {"change": fmean(excess), "ci95": sample_interval(excess) or (0.0, 0.0)}
            texts.append(f"{signed(fmean(excess))} ({1000 * fmean(own_s):.3f} against {1000 * fmean(zcube_s):.3f} ms)")
        status, conditions = judge({key: reaches(change, published, assumed.enough) for key, change in changes.items()})
        means: list[Any] = [change["change"] for change in changes.values()]
        bounds: list[Any] = [change["ci95"] for change in changes.values()]
        each = "; ".join(f"{set_up}: {text}" for set_up, text in zip(set_ups, texts, strict=True))
        several = len(set_ups) > 1
        remarks = [conditions, f"By set-up, {each}." if several else "", _ROFT_REMARK if name == "ROFT" else ""]
        yield Claim(
            f"All-to-all on 64 GPUs: {name} with ECMP, over ZCube{suffix}",
            f"{signed(published)} ({_PUBLISHED_MS[name]} against {_PUBLISHED_MS['ZCube']} ms)",
            between(min(means), max(means)) if several else texts[0],
            between(min(low for low, _ in bounds), max(high for _, high in bounds)),
            engine,
            f"64 MB, {variant}; {specs[name]}",
            status,
            " ".join(filter(None, remarks)),
        )


def _time_s(gpus: int, spec: str, operation: str) -> float:
    return _collective_s(_document(gpus, spec, operation, {"engine": "fluid"}))


def _document(gpus: int, spec: str, operation: str, keys: Overrides) -> dict[str, Any]:
    """The scenario of one collective of 64 MB."""
    workload = {"type": "collective", "operation": operation, "size": "64MB"}
    document = {"name": "claims", "cluster": {"gpus": gpus}, "fabrics": {"only": spec}, "workload": workload}
    return with_overrides(document, keys)


def _collective_s(document: dict[str, Any]) -> float:
    scenario = validate(Scenario, document)
    (jobs,) = make_jobs(scenario).values()
    run = record_run(find_engine(scenario.engine), jobs["only"])
    if run.failure:
        raise InputError(f"collectives: {document['fabrics']['only']} did not finish ({run.failure})")
    (record,) = run.records.values()
    assert isinstance(record, ProgramRecord)
    return record.spans[0].time_s or 0.0
