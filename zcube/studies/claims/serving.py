"""The claims about serving, judged from the results of the serving study."""

from collections.abc import Iterator
from typing import Any

from zcube.studies.claims.assumptions import Assumptions
from zcube.studies.claims.claim import CONDITIONAL, NOT_REPRODUCED, REPRODUCED, Claim, judge, reaches
from zcube.studies.claims.serving_study import PUBLISHED_MOVE, PUBLISHED_NIC_CAP
from zcube.testbed.io.wording import between, percent, signed, significant

METRIC_NAMES = {"throughput": "throughput", "ttft_mean": "mean TTFT", "ttft_p99": "TTFT P99"}
_UNEVEN = 2.0  # load is uneven if the busiest NIC or leaf carries this many times the mean


def serving_claims(study: dict[str, Any], assumed: Assumptions) -> list[Claim]:
    return [*_nic_cap_claims(study, assumed), *_move_claims(study, assumed), _hot_leaves_claim(study, assumed)]


def _nic_cap_claims(study: dict[str, Any], assumed: Assumptions) -> Iterator[Claim]:
    (unfitted, fitted), fit = study["nic_cap"], study["fit"]
    parameter = f"{fit['key'].removeprefix('workload.')} = {significant(fit['value'], 4)}"
    for name, published in PUBLISHED_NIC_CAP.items():
        measured = fitted[name]
        status = CONDITIONAL if reaches(measured, published, assumed.enough) else NOT_REPRODUCED
        role = "was fitted to this value, so it is no evidence" if name == "throughput" else "was not fitted to this"
        remark = (
            f"With {parameter}, which {role}. With the unfitted {significant(fit['unfitted'], 4)} "
            f"it is {signed(unfitted[name]['change'])}."
            if fit["found"]
            else "No value of the fitted parameter gives the published gain, so it is left unfitted."
        )
        if status == CONDITIONAL and reaches(unfitted[name], published, assumed.enough):
            status = REPRODUCED
        yield Claim(
            f"NIC from 100 to 200 Gb/s: {METRIC_NAMES[name]}",
            f"about {signed(published).replace('.0%', '%')}",
            signed(measured["change"]),
            between(*measured["ci95"]),
            "fluid",
            f"{assumed.nic_cap.gpus} GPUs, {next(iter(assumed.mappings))} sends"
            + ("; fitted to this published value" if name == "throughput" and fit["found"] else ""),
            status,
            remark,
        )


def _move_claims(study: dict[str, Any], assumed: Assumptions) -> Iterator[Claim]:
    rows = study["move"]
    for name, published in PUBLISHED_MOVE.items():
        status, conditions = judge(
            _reached_by_setup(rows, name, assumed.enough),
            _reached_by_setup(study["map"] + study["sensitivity"], name, assumed.enough),
        )
        changes = [row[name]["change"] for row in rows]
        bounds = [bound for row in rows for bound in row[name]["ci95"]]
        stalled_share = max(row["held_by_network"][0] for row in rows)
        why = (
            f"As assumed, caches in transit stall a ROFT's prefill for at most {percent(stalled_share)} of the time. "
            "The fluid engine has no PFC and no congestion control, which may be what hurt Z.ai's ROFT."
        )
        yield Claim(
            f"ROFT to ZCube: {METRIC_NAMES[name]}",
            signed(published).replace(".0%", "%"),
            between(min(changes), max(changes)),
            between(min(bounds), max(bounds)),
            "fluid",
            f"{assumed.move.gpus:,} GPUs; the range is over baselines and sender mappings",
            status,
            "" if status == REPRODUCED else f"{conditions} {why}".strip(),
        )


def _reached_by_setup(rows: list[dict[str, Any]], metric: str, enough: float) -> dict[str, bool]:
    """Map a description of each row's set-up to whether it reached the published change in the metric."""
    return {
        f"{_describe_setup(row)}: {signed(row[metric]['change'])}": reaches(row[metric], PUBLISHED_MOVE[metric], enough)
        for row in rows
    }


def _describe_setup(row: dict[str, Any]) -> str:
    changed = row.get("assumption") or (f"{row['cabling']}, load {row['load']}" if "load" in row else "")
    return ", ".join(filter(None, (changed, row["mapping"], f"from {row['baseline']}")))


def _hot_leaves_claim(study: dict[str, Any], assumed: Assumptions) -> Claim:
    rows = [row for row in study["move"] if row["baseline"] == study["move"][0]["baseline"]]
    status, conditions = judge(
        {row["mapping"]: min(row["sending_nics"][0], row["leaves"][0]) >= _UNEVEN for row in rows}
    )
    usual = rows[0]
    return Claim(
        "On a ROFT: uneven NICs and hot leaves",
        "seen, with deep queues and PFC pauses",
        f"busiest over mean: NIC {usual['sending_nics'][0]:.1f}, leaf {usual['leaves'][0]:.1f}",
        "–",
        "fluid",
        f"{assumed.move.gpus:,} GPUs, {usual['mapping']} sends; uneven is {_UNEVEN:g} or more",
        status,
        f"{conditions} On a ZCube the same ratios are {usual['sending_nics'][1]:.1f} and {usual['leaves'][1]:.1f}. "
        "Queues and pauses need real packets: see the scenario pfc-victim.".strip(),
    )
