"""What a reader must know before trusting a stored result. Reports and sweeps both show these."""

from zcube.engines.registry import engines_that
from zcube.results.incidents import BufferCycle
from zcube.results.summary import Abilities, FabricResult, Summary
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import listed


def engine_warnings(summary: Summary) -> list[str]:
    """Warnings about what the scenario asked for and the engine cannot do."""
    abilities, warnings = summary.engine_info.abilities, []
    if labels := [label for label, fabric in summary.fabrics.items() if not _models_transport(abilities, fabric)]:
        features = {"PFC": abilities.pfc, "congestion control": abilities.congestion_control}
        lacking = " or ".join(name for name, present in features.items() if not present)
        effect = "had no effect" if abilities.pfc else "had no effect, so there were no pauses and no victims"
        able = listed(engines_that(lambda other: other.pfc and other.congestion_control)).replace(" and ", " or ")
        warnings.append(
            f"The {summary.engine} engine does not model {lacking}: on {listed(labels)} those settings {effect}. "
            f"Use --engine {able}."
        )
    events = (event for fabric in summary.fabrics.values() for run in fabric.cases.values() for event in run.events)
    if not abilities.controller and any("controller restarted" in event.what for event in events):
        warnings.append(f"The {summary.engine} engine has no controller, so its restart changed nothing here.")
    return warnings


def fabric_warnings(summary: Summary, case: str) -> list[str]:
    """Warnings about possible deadlocks, miswiring and degraded emulations."""
    warnings = []
    for label, run in summary.runs(case).items():
        fabric, fidelity = summary.fabrics[label], run.fidelity
        if fabric.buffer_cycles:
            warnings.append(cycle_warning(label, fabric.buffer_cycles[0]))
        if fabric.cabling and fabric.cabling.faults:
            fixes = "; ".join(f"{fault.fix} ({fault.kind})" for fault in fabric.cabling.faults)
            warnings.append(
                f"{label} was miswired. From {fabric.cabling.source}: {fixes}. These results are for the fixed fabric."
            )
        if run.roce and run.scale and not run.real_queue_depths:
            warnings.append(
                f"{label} did not run at true scale: its transfers had {run.scale.size_factor:.2g} times their real "
                "size, and DCQCN treats short and long transfers differently. Use --engine roce for the real sizes."
            )
        if fidelity.reasons:
            warnings.append(
                f"{label} is degraded: {'; '.join(fidelity.reasons)}. To fix it: {'; '.join(fidelity.remedies)}."
            )
    return warnings


def cycle_warning(label: str, cycle: BufferCycle) -> str:
    since = f" from {format_time(cycle.from_s)} on" if cycle.from_s else ""
    return f"{label} could deadlock under PFC{since}: its paths make a cycle of buffers ({', '.join(cycle.links)})."


def unfinished_warning(summary: Summary) -> str | None:
    if summary.status == "complete":
        return None
    return f"This run did not get to its end (status: {summary.status}). Only what was measured before then is shown."


def _models_transport(abilities: Abilities, fabric: FabricResult) -> bool:
    has_pfc = abilities.pfc or not fabric.lossless
    return has_pfc and (abilities.congestion_control or fabric.congestion_control == "window")
