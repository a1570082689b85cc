"""The topology search at 256 GPUs, and the policy that takes detours."""

import tempfile
import time
from pathlib import Path
from typing import Any

import zcube
from benchmarks.common import Rows, measure
from zcube.studies.search.front import failure_text, short_spec
from zcube.studies.search.results import Failure
from zcube.studies.workers import cores
from zcube.testbed.io.text_table import time_cell
from zcube.testbed.io.units import format_duration
from zcube.testbed.io.wording import dollars

SET_UPS: dict[str, dict[str, Any]] = {
    "default": {},
    "every design, no finalists": {"candidates": 10_000, "finalists": 0},
    "`policy=adaptive`": {"settings": {"policy": "adaptive"}},
}
_DETOURED = (("transpose", "fluid roce linux"), ("kv-burst", "fluid roce"), ("web-search", "fluid roce"))


def searches() -> Rows:
    """Each search's front is listed under it."""
    yield "Search", "Design", "Switches", "Cost", "Time", "Worst failure", "On `roce`"
    for name, options in SET_UPS.items():
        with tempfile.TemporaryDirectory() as folder:
            began = time.monotonic()
            found = zcube.search("kv-burst-256", switch="12.8T", out=Path(folder, "out"), jobs=cores(), **options)
        took = format_duration(time.monotonic() - began)
        yield f"{name}: {len(found['designs'])} designs in {took}", found["finding"].splitlines()[0], *[""] * 5
        for design in found["designs"]:
            if design["on_front"] or short_spec(design["spec"]) in ("zcube", "roft"):
                yield (
                    "" if design["on_front"] else "not on the front",
                    f"`{short_spec(design['spec'])}`",
                    str(design["switches"]),
                    dollars(design["usd"]),
                    time_cell(design["time_s"]),
                    failure_text(Failure.model_validate(design["worst_failure"])),
                    time_cell(design["roce"] and design["roce"]["time_s"]),
                )


def detours() -> Rows:
    yield "Traffic", "Engine", "Ideal", "ZCube, `two-path`", "ZCube, `detour`", "ROFT, `ecmp`"
    for scenario, engines in _DETOURED:
        for engine in engines.split():
            settings = {"fabrics.detour": "zcube,per_switch=8,policy=detour"}
            settings |= {"workload.senders": "all"} if scenario == "kv-burst" else {}
            fabrics = measure(scenario, engine, settings, ["zcube", "detour", "roft"]).summary["fabrics"]
            cells = (
                time_cell(fabric["completion_s"]["mean"])
                + " (degraded)" * (fabric["fidelity"]["verdict"] == "degraded")
                for fabric in map(fabrics.get, ("zcube", "detour", "roft"))
            )
            yield f"`{scenario}`", f"`{engine}`", time_cell(fabrics["zcube"]["ideal_s"]["mean"]), *cells
