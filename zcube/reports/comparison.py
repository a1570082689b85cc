"""The comparison as text, for the terminal and the page alike."""

from typing import Any

from zcube.reports.cells import TextTable, against_fastest, margin, time, verdict
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed
from zcube.traffic.workloads.base.settings import ONLY_CASE
from zcube.traffic.workloads.moe import report as steps
from zcube.traffic.workloads.serving import report as serving

_HEADINGS = ("Fabric", "Done", "Mean", "± 95%", "P50", "P99", "Ideal", "vs fastest", "Verdict")

_CASES = {
    "rank0": "Rank 0 of each prefill server sends",
    "rank-to-rank": "Each rank sends its shard to the same rank",
    "all": "Every prefill GPU sends",
}
_CONTROLS = {"window": [], "dctcp": ["DCTCP"], "none": ["no congestion control"]}
_ENGINES = {"ovs": "Mininet and Open vSwitch", "linux": "Mininet and kernel routing", "fluid": "a model, no packets"}


def case_title(summary: dict[str, Any], case: str) -> str:
    if serving.served(case_fabrics(summary, case)):
        return "First tokens and throughput"
    if title := steps.title(case_fabrics(summary, case)):
        return (
            title if case == ONLY_CASE or title.lower().startswith(case.partition(" on ")[0]) else f"{title} ({case})"
        )
    return "Completion times" if case == ONLY_CASE else f"{_CASES.get(case, case)} ({case})"


def engine_line(summary: dict[str, Any]) -> str:
    datapath = f", {summary['datapath']} datapath" if summary["datapath"] else ""
    return f"engine {summary['engine']} ({_ENGINES[summary['engine']]}{datapath}), seed {summary['seed']}"


def unfinished_warning(summary: dict[str, Any]) -> str | None:
    if summary["status"] == "complete":
        return None
    return (
        f"This run did not get to its end (status: {summary['status']}). Only what was measured before then is shown."
    )


def case_fabrics(summary: dict[str, Any], case: str) -> dict[str, dict[str, Any]]:
    return {label: fabric["cases"][case] for label, fabric in summary["fabrics"].items() if case in fabric["cases"]}


def set_up(fabric: dict[str, Any]) -> str:
    """What tells one fabric of a comparison from another."""
    parts = [counted(fabric["switches"], "switch"), fabric["policy"]]
    if fabric.get("queue_pairs", 2) != 2 and fabric["policy"] != "spray":
        parts.append(counted(fabric["queue_pairs"], "queue pair"))
    parts += [fabric["scheduler"]] if fabric.get("scheduler", "random") != "random" else []
    parts += ["PFC"] if fabric.get("lossless") else []
    return ", ".join(parts + _CONTROLS[fabric.get("congestion_control", "window")])


def cycle_warning(label: str, cycle: dict[str, Any]) -> str:
    since = f" from {format_time(cycle['from_s'])} on" if cycle["from_s"] else ""
    return f"{label} could deadlock under PFC{since}: its paths make a ring of buffers ({', '.join(cycle['links'])})."


def grids(summary: dict[str, Any], case: str) -> list[TextTable]:
    fabrics, comparison = case_fabrics(summary, case), summary["cases"][case]
    if serving.served(fabrics):
        return serving.grids(fabrics, comparison)
    if steps.title(fabrics):
        return [steps.grid(fabrics, comparison)]
    return [TextTable(_HEADINGS, [_row(label, figures, comparison) for label, figures in fabrics.items()])]


def warnings(summary: dict[str, Any], case: str) -> list[str]:
    """Whatever a reader must know before trusting the case's figures."""
    lines = serving.warnings(case_fabrics(summary, case))
    if summary["engine"] == "fluid" and (
        unmodelled := [
            label
            for label, fabric in summary["fabrics"].items()
            if fabric.get("lossless") or fabric.get("congestion_control", "window") != "window"
        ]
    ):
        lines.append(
            f"The fluid engine does not model PFC or congestion control: on {listed(unmodelled)} it shared links "
            "fairly, with no pauses and no victims. Use --engine ovs or linux."
        )
    for label, figures in case_fabrics(summary, case).items():
        lines += [cycle_warning(label, cycle) for cycle in (summary["fabrics"][label].get("buffer_cycles") or [])[:1]]
        if (cabling := summary["fabrics"][label].get("cabling")) and (faults := cabling["faults"]):
            fixes = "; ".join(f"{fault['fix']} ({fault['kind']})" for fault in faults)
            lines.append(
                f"{label} was miswired. From {cabling['source']}: {fixes}. These figures are for the mended fabric."
            )
        fidelity = figures["fidelity"]
        if fidelity["reasons"]:
            lines.append(
                f"{label} is degraded: {'; '.join(fidelity['reasons'])}. To mend it: {'; '.join(fidelity['remedies'])}."
            )
    return lines


def notes(summary: dict[str, Any], case: str) -> list[str]:
    comparison, fabrics = summary["cases"][case], case_fabrics(summary, case)
    first = next(iter(fabrics.values()))
    lines = serving.notes(fabrics, summary["engine"]) if serving.served(fabrics) else []
    lines += comparison.get("notes", [])
    lines += [comparison["p99_caveat"]] if comparison["p99_caveat"] else []
    if first["nvlink_transfers"]:
        lines.append(
            f"Left out: {first['nvlink_transfers']:,} inside a server, timed at "
            f"{summary['nvlink_bps'] / 8e9:g} GB/s of NVLink."
        )
    if coarse := (first["fidelity"]["evidence"] or {}).get("coarse_transfers"):
        lines.append(f"{coarse:,} of the transfers shrank to only a few frames, so their own times are rough.")
    if len({summary["fabrics"][label]["nic_bps"] for label in fabrics}) > 1:
        lines.append("These fabrics' NIC rates differ, and each has the ideal time of its own NICs.")
    if drops := [f"{label} {figures['drops']:,}" for label, figures in fabrics.items() if figures["drops"]]:
        lines.append(f"Frames dropped by full queues: {', '.join(drops)}.")
    events = [event["what"] for figures in fabrics.values() for event in figures.get("events", [])]
    if summary["engine"] != "ovs" and any("controller" in what for what in events):
        lines.append("Only the ovs engine has a controller, so its restart changed nothing here.")
    if retry := comparison["retry"]:
        lines.append(
            f"This is a second, slower attempt: the first was degraded on {retry['fabric']} ({retry['reasons'][0]})."
        )
    return lines


def _row(label: str, figures: dict[str, Any], comparison: dict[str, Any]) -> tuple[str, ...]:
    times = figures["completion_s"]
    return (
        label,
        f"{figures['completed']}/{figures['transfers']}",
        time(times["mean"]),
        margin(times),
        time(times["p50"]),
        time(times["p99"]),
        time(figures["ideal_s"]["mean"]),
        against_fastest(label, comparison),
        verdict(figures),
    )
