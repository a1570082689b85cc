"""A case's comparison as text, which the terminal and the page both show."""

from dataclasses import dataclass
from typing import Any

from zcube.analysis.warnings import engine_warnings, fabric_warnings
from zcube.results.summary import FabricResult, RunResult, Summary
from zcube.testbed.io.wording import counted, some
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.statistics.ranking import rank
from zcube.traffic.workloads.base.report import Report, Section, StudySection, WorkloadView

_CONTROLS = {"dctcp": "DCTCP", "dcqcn": "DCQCN", "none": "no congestion control", "window": "a window"}


@dataclass(frozen=True)
class WorkloadPart:
    """One workload's part of a case."""

    name: str
    prefix: str  # its name and a colon, if the case has several workloads
    report: Report[Any]
    view: WorkloadView[Any]
    section: Section
    notes: list[str]


@dataclass(frozen=True)
class CaseText:
    title: str
    finding: str
    workloads: list[WorkloadPart]
    runs: dict[str, RunResult]  # by label
    warnings: list[str]  # whatever a reader must know before trusting the numbers
    notes: list[str]  # those that are about no one workload


def case_text(summary: Summary, case: str) -> CaseText:
    parts = [_workload_part(summary, case, name) for name in summary.cases[case].workloads]
    warnings = [part.prefix + warning for part in parts for warning in part.section.warnings]
    return CaseText(
        title=_shared_title(len(parts), case) if len(parts) > 1 else parts[0].section.title,
        finding=summary.cases[case].finding,
        workloads=parts,
        runs=summary.runs(case),
        warnings=warnings + engine_warnings(summary) + fabric_warnings(summary, case),
        notes=_case_notes(summary, case),
    )


def run_warnings(summary: Summary) -> list[str]:
    """What a reader must know of a run's numbers when they are shown without its report."""
    warnings, of_engine = [], engine_warnings(summary)
    for case, result in summary.cases.items():
        text = case_text(summary, case)
        found = [warning for warning in text.warnings if warning not in of_engine]
        found += filter(None, (workload.p99_caveat for workload in result.workloads.values()))
        for label, run in text.runs.items():
            if run.failure:
                found.append(f"{label} did not get to its end: {run.failure}.")
            if run.cut_off:
                found.append(f"{label} lost {counted(run.cut_off, 'transfer')}, whose GPUs a failure had cut off.")
            if run.drops:
                found.append(f"{label} dropped frames at full queues.")
            if run.roce and run.roce.short_transfers:
                found.append(f"{label} has transfers that are too short for the shortcut to time well; set roce.exact.")
        warnings += [f"{case}: {warning}" if len(summary.cases) > 1 else warning for warning in found]
    return list(dict.fromkeys(warnings))


def study_section(summary: Summary) -> StudySection | None:
    return summary.first_workload.report.study_section(summary.typed_study) if summary.typed_study else None


def engine_line(summary: Summary) -> str:
    datapath = f", {summary.datapath} datapath" if summary.datapath else ""
    return f"engine {summary.engine} ({summary.engine_info.description}{datapath}), seed {summary.seed}"


def fabric_settings(fabric: FabricResult) -> str:
    """The settings that tell one fabric of a comparison from another."""
    parts = [counted(fabric.switches, "switch"), fabric.policy]
    counts = {workload.queue_pairs for workload in fabric.workloads.values()}
    if counts != {2} and fabric.policy != "spray":
        by_workload = (f"{workload.queue_pairs} for {name}" for name, workload in fabric.workloads.items())
        parts.append(
            counted(fabric.queue_pairs, "queue pair") if len(counts) == 1 else f"queue pairs: {', '.join(by_workload)}"
        )
    if fabric.scheduler != "random":
        parts.append(fabric.scheduler)
    if fabric.sender not in (None, "builtin"):
        parts.append(f"sent by {fabric.sender}")
    if fabric.lossless:
        parts.append("PFC")
    if fabric.congestion_control != "window" or fabric.roce:
        parts.append(_CONTROLS.get(fabric.congestion_control, fabric.congestion_control))
    if roce := fabric.roce:
        changed = [f"{key}={roce.values.get(key)}" for key in roce.overridden]
        parts.append(f"profile {roce.profile}" + (f" with {some(changed, 4)}" if changed else ""))
    return ", ".join(parts)


def _shared_title(workloads: int, case: str) -> str:
    return f"{workloads} workloads at once" if case == ONLY_CASE else f"{workloads} workloads at once ({case})"


def _workload_part(summary: Summary, case: str, name: str) -> WorkloadPart:
    """If no run got far enough to have the workload's own metrics, its transfers are shown instead."""
    runs, comparison = summary.runs(case), summary.cases[case].workloads[name]
    several = len(summary.cases[case].workloads) > 1
    results = {label: run.workloads[name] for label, run in runs.items()}
    kind = next(iter(results.values())).kind
    analysed = {label: result for label, result in results.items() if result.metrics}
    report, shown = (kind.report, analysed or results) if analysed or not kind.analysis else (Report(), results)
    # A ranking by metrics that cannot be shown must not stand beside completion times.
    ranked_otherwise = not kind.analysis and any(result.model_extra for result in results.values())
    view = WorkloadView(
        comparison.case if several else case,
        statistics=shown,
        metrics={label: result.metrics for label, result in shown.items()},
        verdicts={label: runs[label].verdict_text for label in shown},
        ranking=rank({}) if ranked_otherwise else comparison,
        real_packets=summary.engine_info.abilities.real_packets,
    )
    section = report.section(view)
    notes = [*section.notes, *comparison.notes, *filter(None, [comparison.p99_caveat])]
    return WorkloadPart(name, f"{name}: " if several else "", report, view, section, notes)


def _case_notes(summary: Summary, case: str) -> list[str]:
    runs, notes = summary.runs(case), []
    first = next(iter(runs.values()))
    if first.nvlink_transfers:
        notes.append(
            f"Left out: {first.nvlink_transfers:,} inside a server, timed at "
            f"{summary.nvlink_bps / 8e9:g} GB/s of NVLink."
        )
    if first.fidelity.evidence and (coarse := first.fidelity.evidence.coarse_transfers):
        notes.append(f"{coarse:,} of the transfers shrank to only a few frames, so their own times are rough.")
    if len({summary.fabrics[label].nic_bps for label in runs}) > 1:
        notes.append("These fabrics' NIC rates differ, and each has the ideal time of its own NICs.")
    if drops := [f"{label} {run.drops:,}" for label, run in runs.items() if run.drops]:
        notes.append(f"Frames dropped by full queues: {', '.join(drops)}.")
    for retry in summary.cases[case].retries:
        notes.append(
            f"{retry.fabric} was run a second time, more slowly: its first attempt was degraded "
            f"({'; '.join(retry.reasons[:1])})."
        )
    return notes
