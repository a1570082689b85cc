"""Brings a stored summary.json up to the keys that are written today. Nothing that it holds is changed or dropped.

Only here is anything inferred from an engine's name or from which keys are present: earlier results say no more.
"""

from collections import Counter
from typing import Any

from zcube.results.summary import FORMAT, FabricComparison
from zcube.testbed.errors import InputError
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.model.workload import ONLY_WORKLOAD
from zcube.testbed.statistics.transfers import TransferStatistics
from zcube.traffic.workloads.registry import WORKLOADS

Document = dict[str, Any]

_EMULATED = {"real_packets": True, "queues": True, "pfc": True, "congestion_control": True, "needs_root": True}
_TCP = "Payload rides TCP, tuned to act like RDMA queue pairs; it is not RoCE."
_EARLIER_ENGINES = {  # as they were then, whatever they can do now
    "ovs": ("Mininet and Open vSwitch", _TCP, _EMULATED | {"controller": True, "max_gpus": 128}),
    "linux": ("Mininet and kernel routing", _TCP, _EMULATED | {"max_gpus": 2048}),
    "fluid": (
        "a model, no packets",
        "These results come from a max-min fair model, with no packets and no queues.",
        {},
    ),
}
_EARLIER_MTU, _EARLIER_WINDOW_BYTES = 9000, 32_767
_TELLTALE_KEYS = {"ttft_s": "serving", "collective": "collective", "moe": "moe"}
_TOTALS_DEFAULTS = {"cut_off": 0, "waited": 0, "mean_wait_s": 0.0, "ecn_marks": None}
_RUN_DEFAULTS: Document = {"relayed": 0, "events": [], "pfc": None}
_ROCE_DEFAULTS = dict.fromkeys(("cnps", "peak_queue_bytes", "pause_frames", "roce")) | {"real_queue_depths": False}
_FABRIC_DEFAULTS = {
    "scheduler": "random",
    "queue_pairs": 2,
    "lossless": False,
    "congestion_control": "window",
    "buffer_cycles": None,
    "cabling": None,
}


def check_format(document: Document) -> None:
    if (number := document["format"]) != FORMAT:
        raise InputError(f"this release reads format {FORMAT}, not {number}; upgrade zcube-testbed")


def upgrade(document: Document) -> None:
    """Add the missing keys in place."""
    if "engine_info" not in document:
        _add_engine_and_workloads(document)
    for key in ("remarks", "inputs", "plugins"):
        document.setdefault(key, [])
    if "rows" not in document:
        document["rows"] = _row_counts(document)
    for fabric in document["fabrics"].values():
        for totals in (fabric, *fabric["cases"].values()):
            totals |= _ROCE_DEFAULTS | totals
            totals["fidelity"].setdefault("error_bound", None)
        fabric.setdefault("sender", "builtin" if document["datapath"] else None)
        for run in fabric["cases"].values():
            run.setdefault("verified_bytes", None)
            run.setdefault("mtu", _EARLIER_MTU if run["scale"] else None)
            windowed = run["scale"] and fabric["congestion_control"] == "window"
            run.setdefault("window_bytes", _EARLIER_WINDOW_BYTES if windowed else None)
    for case in document["cases"].values():
        case.setdefault("retries", [case["retry"]] if case["retry"] else [])


def _add_engine_and_workloads(document: Document) -> None:
    """For results from before engines described themselves and workloads had names."""
    description, method, abilities = _EARLIER_ENGINES[document["engine"]]
    document["engine_info"] = {"description": description, "method": method, "abilities": abilities}
    document.setdefault("study", None)
    kind = _workload_type(document)
    for name, case in document["cases"].items():
        case.setdefault("notes", [])
        case["workloads"] = {ONLY_WORKLOAD: {"case": name, **_pick(case, *FabricComparison.model_fields)}}
    analysis = WORKLOADS[kind].analysis
    keys = [*TransferStatistics.model_fields, *(analysis.metrics_type.model_fields if analysis else ())]
    for fabric in document["fabrics"].values():
        fabric |= _FABRIC_DEFAULTS | fabric
        for run in fabric["cases"].values():
            run |= _RUN_DEFAULTS | run
        for totals in (fabric, *fabric["cases"].values()):
            totals |= _TOTALS_DEFAULTS | totals
            workload = {"type": kind, "queue_pairs": fabric["queue_pairs"], **_pick(totals, *keys)}
            totals["workloads"] = {ONLY_WORKLOAD: workload}


def _row_counts(document: Document) -> dict[str, int]:
    """For results from before tables' rows were counted: the counts that follow from their metrics."""
    counts: Counter[str] = Counter()
    for label, fabric in document["fabrics"].items() if document["status"] == "complete" else ():
        for run in fabric["cases"].values():
            if run["pfc"]:
                counts[f"{label}/pauses.csv"] += run["pfc"]["pauses"]
            for workload in run["workloads"].values():
                if workload["type"] == "serving":
                    counts[f"{label}/requests.csv"] += workload["requests"] + workload["warm_up_requests"]
    return dict(counts)


def _workload_type(document: Document) -> str:
    keys = {key for fabric in document["fabrics"].values() for run in fabric["cases"].values() for key in run}
    otherwise = "flows" if ONLY_CASE in document["cases"] else "kv-burst"
    return next((kind for key, kind in _TELLTALE_KEYS.items() if key in keys), otherwise)


def _pick(block: Document, *keys: str) -> Document:
    return {key: block[key] for key in keys if key in block}
