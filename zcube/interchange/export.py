"""Writes a fabric or a workload in another tool's format."""

import csv
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zcube.interchange import flow_writers
from zcube.interchange.queue_pairs import RoutedFlow, flows_of
from zcube.planning.design.port_names import generic_names_warning, interface_names
from zcube.planning.design.prices import speed_name
from zcube.planning.design.site import Site
from zcube.scenarios.files import input_files
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import builtin_names, load_scenario
from zcube.scenarios.schema import ClusterSettings, Scenario
from zcube.testbed.errors import InputError, MachineError, located, suggest
from zcube.testbed.fabrics import SHAPES, build_fabric, files_in_spec
from zcube.testbed.formats import ns3_writer
from zcube.testbed.formats.cable_table import ENDS
from zcube.testbed.formats.containerlab import containerlab_notes, write_containerlab
from zcube.testbed.formats.graphml import write_graphml
from zcube.testbed.formats.listing import cables_of
from zcube.testbed.formats.ptm import write_ptm
from zcube.testbed.io.output import make_directory, write_text
from zcube.testbed.io.output_folder import is_disk_full
from zcube.testbed.io.settings import validate
from zcube.testbed.io.wording import counted
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.job import Job

_FABRIC_WRITERS: dict[str, Callable[[Fabric, float], str]] = {
    "simai": ns3_writer.write_simai,
    "hpcc": lambda fabric, _: ns3_writer.write_hpcc(fabric),
    "containerlab": lambda fabric, _: write_containerlab(fabric),
    "graphml": lambda fabric, _: write_graphml(fabric),
    "cables": lambda fabric, _: _cable_table(fabric),
}
_FABRIC_NOTES: dict[str, Callable[[Fabric], list[str]]] = {
    "simai": ns3_writer.simai_notes,
    "hpcc": ns3_writer.hpcc_notes,
    "containerlab": containerlab_notes,
    "cables": lambda fabric: _cable_table_notes(fabric),
}
_FLOW_WRITERS: dict[str, Callable[[list[RoutedFlow], Job], tuple[str, list[str]]]] = {
    "hpcc-flows": flow_writers.write_hpcc,
    "htsim": flow_writers.write_htsim,
}
_NAMING_KEYS = ("switch_os", "cage_lanes")
FORMATS = (*_FABRIC_WRITERS, "ptm", *_FLOW_WRITERS)


def export(
    source: str,
    format_name: str,
    out: Path | None,
    overwrite: bool,
    label: str | None,
    case: str | None,
    settings: Mapping[str, object],
) -> dict[str, Any]:
    """Export `source`, which is a fabric's spec or a scenario. Without `out`, the result holds the exported text."""
    if (format_name := format_name.lower()) not in FORMATS:
        raise InputError(f"unknown format '{format_name}'; {suggest(format_name, FORMATS)}")
    if out and out.exists() and (out.is_dir() or not overwrite):
        raise InputError(f"{out} exists; give --out another file, or --overwrite to replace a file")
    # As in a plan, these keys choose the names of the ports.
    naming = {key: value for key, value in settings.items() if key.lower() in _NAMING_KEYS and format_name == "ptm"}
    settings = {key: value for key, value in settings.items() if key not in naming}
    with located("--set"):
        site = validate(Site, naming)
    is_scenario = source in builtin_names() or Path(source).is_file() or source.lower().endswith((".yaml", ".yml"))
    if source.split(",")[0].strip().lower() in SHAPES or not is_scenario:
        if format_name in _FLOW_WRITERS or label or case or settings:
            raise InputError(
                f"{source} is not a scenario, so it has no workload, labels or settings; give one, such as kv-burst"
            )
        _check_not_an_input(out, files_in_spec(source))
        text, notes = _from_fabric(build_fabric(source), format_name, ClusterSettings().nvlink, site)
    else:
        scenario = load_scenario(source, settings, labels=[label] if label else [])
        _check_not_an_input(out, [Path(source).expanduser(), *input_files(scenario)])
        text, notes = _from_scenario(scenario, format_name, case, site)
    if out:
        try:
            make_directory(out.parent)
            write_text(out, text)
        except OSError as error:
            raise (MachineError if is_disk_full(error) else InputError)(f"{out}: {error.strerror}") from error
    return {"format": format_name, "file": str(out) if out else None, "notes": notes, "text": None if out else text}


def _check_not_an_input(out: Path | None, inputs: list[Path]) -> None:
    if out and out.resolve() in (file.resolve() for file in inputs if file.exists()):
        raise InputError(f"{out} is an input, and would be lost to the export; give another --out")


def _from_fabric(fabric: Fabric, format_name: str, nvlink_bps: float, site: Site) -> tuple[str, list[str]]:
    """Return the exported text, and notes for the user on what the other tool needs or cannot express."""
    if format_name == "ptm":
        warning = generic_names_warning(fabric, site)
        return write_ptm(fabric, interface_names(fabric, site)), [warning] if warning else []
    notes = _FABRIC_NOTES[format_name](fabric) if format_name in _FABRIC_NOTES else []
    return _FABRIC_WRITERS[format_name](fabric, nvlink_bps), notes


def _from_scenario(scenario: Scenario, format_name: str, case: str | None, site: Site) -> tuple[str, list[str]]:
    """Return the exported text, and notes for the user on what was chosen or left out."""
    first, *others = scenario.fabrics
    notes = [f"This is for the fabric {first}; --fabric chooses another."] if others else []
    if events := scenario.fabrics[first].with_defaults_from(scenario).events:
        notes.append(f"Left out: {counted(len(events), 'event')}. This is for a fabric with no failures or slow links.")
    if format_name not in _FLOW_WRITERS:
        text, format_notes = _from_fabric(scenario.fabrics[first].build(), format_name, scenario.cluster.nvlink, site)
        return text, notes + format_notes
    jobs = make_jobs(scenario.model_copy(update={"fabrics": {first: scenario.fabrics[first]}}))
    if case and case not in jobs:
        raise InputError(f"the workload has no case '{case}'; {suggest(case, jobs)}")
    if not case and len(jobs) > 1:
        notes.append(f"This is the case {next(iter(jobs))}; --case chooses another.")
    job = jobs[case or next(iter(jobs))][first]
    flows, workload_notes = flows_of(job)
    text, format_notes = _FLOW_WRITERS[format_name](flows, job)
    return text, notes + workload_notes + format_notes


def _cable_table(fabric: Fabric) -> str:
    text = io.StringIO()
    rows = ((*a, *b, speed_name(rate_bps or 0)) for a, b, rate_bps, _ in cables_of(fabric))
    csv.writer(text, lineterminator="\n").writerows([(*ENDS, "rate"), *rows])
    return text.getvalue()


def _cable_table_notes(fabric: Fabric) -> list[str]:
    if fabric.switchless or fabric.gpus_per_server == ClusterSettings().gpus_per_server:
        return []
    return [f"A cable table has no servers. To read it back, give gpus_per_server={fabric.gpus_per_server}."]
