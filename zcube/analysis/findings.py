"""Compares the fabrics of one case on each workload, and adds what a reader must know before trusting that."""

from collections.abc import Mapping

from zcube.analysis.measurement import Measurement
from zcube.results.summary import CaseResult, Fidelity, Retry, RunResult, WorkloadComparison
from zcube.testbed.io.wording import listed
from zcube.testbed.model.workload import NamedWorkload
from zcube.testbed.statistics.ranking import Ranking
from zcube.traffic.workloads.base.analysis import compare_transfers


def case_result(
    measurements: Mapping[str, Measurement], results: Mapping[str, RunResult], retries: list[Retry]
) -> CaseResult:
    """Both mappings are by the fabric's label."""
    job = next(iter(measurements.values())).job
    workloads = {named.name: _compare(measurements, named, results) for named in job.workloads}
    first = next(iter(workloads.values()))
    finding, notes = first.finding, first.notes
    if len(workloads) > 1:
        finding = "\n".join(f"{name}: {comparison.finding}" for name, comparison in workloads.items())
        notes = [note for comparison in workloads.values() for note in comparison.notes]
    return CaseResult(
        fastest=first.fastest,
        winners=first.winners,
        differences=first.differences,
        finding=_with_caveats(finding, results),
        p99_caveat=first.p99_caveat,
        notes=notes,
        retry=retries[0] if retries else None,
        retries=retries,
        workloads={
            name: comparison.model_copy(update={"finding": _with_caveats(comparison.finding, results)})
            for name, comparison in workloads.items()
        },
    )


def _compare(
    measurements: Mapping[str, Measurement], named: NamedWorkload, results: Mapping[str, RunResult]
) -> WorkloadComparison:
    """By the workload's own analysis if any fabric has its metrics, and otherwise by its transfers."""
    name = named.name
    runs = {label: measurement.workloads[name] for label, measurement in measurements.items()}
    analysed = {label: measurement for label, measurement in measurements.items() if name in measurement.metrics}
    if analysed:
        analysis = next(iter(analysed.values())).analyses[name]
        metrics = {label: measurement.metrics[name] for label, measurement in analysed.items()}
        comparison = analysis.compare({label: runs[label] for label in analysed}, metrics)
    else:
        comparison = compare_transfers(runs)
    return WorkloadComparison(
        **dict(comparison.ranking),
        finding=comparison.finding
        + gaps_within_bounds(comparison.ranking, {label: run.fidelity for label, run in results.items()}),
        p99_caveat=comparison.p99_caveat,
        notes=list(named.notes),
        case=named.case,
    )


def gaps_within_bounds(ranking: Ranking, fidelities: Mapping[str, Fidelity]) -> str:
    """A sentence, after a space, about faithful runs that the machine may have delayed by as much as they lost."""
    bounds = {label: found.error_bound or 0 for label, found in fidelities.items() if found.verdict == "faithful"}
    unsure = [label for label, gap in ranking.differences.items() if gap.clear and gap.relative <= bounds.get(label, 0)]
    if not unsure:
        return ""
    return f" The gap to {listed(unsure)} is within the emulation's error bound; slower links would settle it."


def _with_caveats(finding: str, results: Mapping[str, RunResult]) -> str:
    """Add warnings about cut-off transfers, PFC victims, deadlocks and degraded emulations."""
    gap = "\n" if "\n" in finding else " "  # a finding with a line for each workload gives each warning one too
    if lost := [f"{run.cut_off:,} of {run.transfers:,} on {label}" for label, run in results.items() if run.cut_off]:
        finding += f"{gap}Transfers lost because a failure cut their GPUs off: {listed(lost)}."
    if victims := [
        f"{run.pfc.victim_count:,} on {label}" for label, run in results.items() if run.pfc and run.pfc.victim_count
    ]:
        finding += f"{gap}Transfers slowed by PFC for a link that they never crossed: {listed(victims)}."
    if deadlocked := [label for label, run in results.items() if run.deadlocked]:
        finding += f"{gap}PFC deadlocked {listed(deadlocked)}."
    if degraded := [label for label, run in results.items() if run.fidelity.verdict == "degraded"]:
        return f"Not to be trusted: the emulation of {listed(degraded)} was degraded. As measured:{gap}{finding}"
    return finding
