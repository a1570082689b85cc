"""The results folder. It is brought up to date after every run, so whatever happens next, that run is kept."""

import itertools
import json
import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from zcube.analysis import rows as tables
from zcube.analysis.deadlocks import Cycles
from zcube.analysis.explanation import explain
from zcube.analysis.findings import compare
from zcube.analysis.measurement import Measurement
from zcube.analysis.metrics import case_figures, pooled_figures
from zcube.results import provenance
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import check_destination, folder_name, make_directory, write_json, write_text
from zcube.traffic.workloads.collective.analysis import compare_steps, step_figures
from zcube.traffic.workloads.moe.settings import Moe
from zcube.traffic.workloads.moe.study import run_study
from zcube.traffic.workloads.moe.system import System
from zcube.traffic.workloads.serving.analysis import serving_figures
from zcube.traffic.workloads.serving.findings import compare_serving, explain_serving

FORMAT = 1
_OWN_FILES = ("summary.json", "scenario.yaml", "report.html")


def check_results_destination(out: Path, overwrite: bool) -> None:
    if check_destination(out, "summary.json", overwrite):
        read_summary(out)


def read_summary(folder: Path) -> dict[str, Any]:
    file = folder / "summary.json"
    try:
        summary: dict[str, Any] = json.loads(file.read_bytes())
        number, _ = summary["format"], summary["fabrics"].keys()
    except OSError as error:
        advice = "open sweep.html, or give one of its points/" if (folder / "sweep.json").exists() else ""
        raise InputError(f"{file}: {error.strerror}; {advice or 'give a folder that `zcube run` wrote'}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: this is not a summary that `zcube run` wrote, or it is damaged") from error
    if number != FORMAT:
        raise InputError(f"{file}: this release reads format {FORMAT}, not {number}; upgrade zcube-testbed")
    return summary


class ResultsFolder:
    """Earlier results at `out`, if they may be overwritten, last until there is a run to replace them."""

    def __init__(
        self,
        scenario: Scenario,
        out: Path | None,
        cycles: dict[str, Cycles],
        functions: dict[str, str],
        cabling: dict[str, dict[str, Any]],
    ) -> None:
        """By label: the buffer cycles, the names of users' own policies, and what the cabling check found."""
        self._cabling = cabling
        self._cycles = cycles
        self._remarks = "".join(
            f"# {label!a} was routed by the function {name!a}. To repeat that, give --policy again.\n"
            for label, name in functions.items()
        )
        self._scenario = scenario
        self._started = datetime.now().astimezone()
        self._measurements: dict[tuple[str, str], Measurement] = {}
        self._figures: dict[tuple[str, str], dict[str, Any]] = {}
        self._served: dict[str, dict[str, Any]] = {}  # by label
        self._versions = provenance.versions(scenario.engine)
        self.retries: dict[str, dict[str, Any]] = {}  # by case
        self._made = not (out and out.exists())
        try:
            self.path = out or self._new_folder()
            make_directory(self.path)
            if not os.access(self.path, os.W_OK):
                raise PermissionError(0, "Permission denied")
        except OSError as error:
            raise InputError(
                f"{out or 'results'}: {error.strerror}; give --out a folder that can be written"
            ) from error

    @property
    def empty(self) -> bool:
        return not self._measurements

    def has(self, label: str, case: str) -> bool:
        return (label, case) in self._measurements

    def abandon(self) -> None:
        """Take back the folder, if this run made it and has put nothing in it."""
        if self._made:
            with suppress(OSError):
                self.path.rmdir()

    def add(self, measurement: Measurement) -> None:
        figures, served = case_figures(measurement), serving_figures(measurement)
        explanation = explain(measurement, figures)
        figures |= step_figures(measurement)
        if served:
            explanation = f"{explain_serving(served)} Its transfers: {explanation}".lstrip()
        if self.empty:
            self._clear()
            write_text(self.path / "scenario.yaml", self._remarks + self._scenario.as_yaml())
        key = measurement.label, measurement.case
        self._figures[key] = figures | served | {"explanation": explanation}
        self._served[measurement.label] = served
        self._measurements[key] = measurement
        tables.write_tables(self.path / measurement.label, self._of(label=measurement.label))
        self.write_summary("running")

    def write_summary(self, status: str) -> dict[str, Any]:
        scenario = self._scenario
        emulations = [m.run.emulation for m in self._measurements.values() if m.run.emulation]
        labels, cases = (dict.fromkeys(names) for names in zip(*self._measurements, strict=True))
        return write_json(
            self.path / "summary.json",
            {
                "format": FORMAT,
                "scenario": scenario.name,
                "description": scenario.description,
                "engine": scenario.engine,
                "datapath": emulations[0].datapath if emulations else None,
                "seed": scenario.seed,
                "status": status,
                "started": self._started.isoformat(timespec="seconds"),
                "machine": provenance.machine(),
                "versions": self._versions,
                "nvlink_bps": scenario.cluster.nvlink,
                "cases": {case: self._case(case) for case in cases},
                "fabrics": {label: self._fabric(label) for label in labels},
                "study": self._study() if status == "complete" else None,
            },
        )

    def _study(self) -> dict[str, Any] | None:
        workload = self._scenario.workload
        if not isinstance(workload, Moe) or not workload.study:
            return None
        return run_study({m.label: System.of(m.job) for m in self._measurements.values()}, workload.study)

    def _of(self, label: str | None = None, case: str | None = None) -> list[Measurement]:
        return [m for m in self._measurements.values() if m.label == label or m.case == case]

    def _case(self, case: str) -> dict[str, Any]:
        measurements = self._of(case=case)
        figures = {m.label: self._figures[m.label, case] for m in measurements}
        stepped = any("collective" in own or "moe" in own for own in figures.values())
        served = any(self._served.values())
        comparison = (compare_steps if stepped else compare_serving if served else compare)(measurements, figures)
        return comparison | {"retry": self.retries.get(case), "notes": measurements[0].job.workload.notes}

    def _fabric(self, label: str) -> dict[str, Any]:
        measurements = self._of(label=label)
        fabric, job, first = measurements[0].fabric, measurements[0].job, self._figures[label, measurements[0].case]
        return {
            "type": fabric.kind,
            "policy": job.router.name,
            "scheduler": job.scheduler,
            "queue_pairs": job.workload.queue_pairs,
            "lossless": job.transport.pfc,
            "congestion_control": job.transport.congestion_control,
            "buffer_cycles": self._cycles[label],
            "cabling": self._cabling.get(label),
            "gpus": fabric.gpus,
            "nic_bps": fabric.nic_bps,
            "switches": len(fabric.boxed_switches),
            "links": len(fabric.cabled_ports),
            **pooled_figures(measurements),
            **self._served[label],
            **{key: own for key in ("collective", "moe") if not measurements[1:] and (own := first.get(key))},
            "cases": {m.case: self._figures[label, m.case] for m in measurements},
        }

    def _new_folder(self) -> Path:
        name = folder_name(self._scenario.name)
        for attempt in itertools.count(1):
            path = Path("results", f"{name}-{self._started:%Y%m%d-%H%M%S}{f'-{attempt}' if attempt > 1 else ''}")
            if not os.path.lexists(path):
                break
        make_directory(path, exist_ok=False)
        return path

    def _clear(self) -> None:
        """Remove what an earlier run wrote here, and nothing that the user has added."""
        if not (self.path / "summary.json").exists():
            return
        labels = read_summary(self.path)["fabrics"]
        for folder in [entry for entry in self.path.iterdir() if entry.name in labels and entry.is_dir()]:
            for name in tables.FILES:
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        for name in _OWN_FILES:
            (self.path / name).unlink(missing_ok=True)
