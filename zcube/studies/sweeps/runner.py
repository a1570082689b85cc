"""Runs a sweep's points and writes its folder. Finished points are kept there, so an interrupted sweep can resume."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zcube.analysis.warnings import engine_warnings
from zcube.engines.registry import adapt_jobs, check_jobs, find_engine
from zcube.progress import Progress
from zcube.results.summary import Summary
from zcube.results.sweep_folder import FORMAT
from zcube.runner.archive import Archive
from zcube.scenarios.files import input_files
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.studies.sweeps import aggregation
from zcube.studies.sweeps.baseline import choose_baseline, ratio_rows
from zcube.studies.sweeps.columns import check_metrics, default_columns, known_columns, recorded_columns
from zcube.studies.sweeps.points import Point
from zcube.studies.sweeps.store import PointStore, workers_for
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.output import folder_name, shown_folder, write_csv, write_json
from zcube.testbed.io.output_folder import OutputFolder, is_disk_full, output_folder
from zcube.testbed.io.remarks import remarks_so_far
from zcube.testbed.io.wording import counted

_TABLES = ("sweep.json", "sweep.csv", "sweep.html")


class SweepOptions(NamedTuple):
    metrics: Sequence[str] = ()
    baseline: str | None = None
    scheduler: str | None = None  # Dask's
    jobs: int = 1


def run_sweep(points: list[Point], out: Path | None, options: SweepOptions, progress: Progress) -> dict[str, Any]:
    """Returns what sweep.json holds. Points that fail are listed there, and do not stop the others."""
    digest = hashlib.sha256("".join(point.name for point in points).encode()).hexdigest()[:6]
    path = out or Path("results", f"{folder_name(points[0].scenario.name)}-sweep-{digest}")
    inputs = {file for point in points for file in input_files(point.scenario)}
    with output_folder(path, "sweep.json", inputs) as folder:
        sweep = _Sweep(points, folder, options)
        remaining = sweep.store.unfinished(points)
        for point in {str(point.settings): point for point in remaining}.values():
            engine = find_engine(point.scenario.engine)
            with located(str(point)):
                point_jobs = adapt_jobs(engine, make_jobs(point.scenario, point.functions))
            if not options.scheduler:
                check_jobs(engine, by_label(point_jobs).values())
        progress.note(f"{counted(len(points), 'point')}, of which {len(remaining):,} to run, in {path}.")
        try:
            # Points on a model run first, so that they never compete for the CPU with points that send real packets.
            for emulated in (False, True):
                if batch := [point for point in remaining if _sends_real_packets(point) == emulated]:
                    sweep.run(batch, 1 if emulated else min(options.jobs, len(batch)), progress)
        except BaseException as error:
            if sweep.started and not sweep.has_complete_tables and not is_disk_full(error):
                sweep.write()
            raise
        return sweep.write()


def _sends_real_packets(point: Point) -> bool:
    return find_engine(point.scenario.engine).abilities.real_packets


class _Sweep:
    """A sweep's folder, and the points that belong in it."""

    def __init__(self, points: list[Point], folder: OutputFolder, options: SweepOptions) -> None:
        self.store = PointStore(folder, self._mark_folder)
        self._points, self._folder, self._options = points, folder, options
        self._columns = list(dict.fromkeys(name for point in points for name in known_columns(point.scenario)))
        check_metrics(options.metrics, self._columns)
        self._baseline = choose_baseline(options.baseline, points)
        if self.started:
            figures = (name for name in self._stored().get("figures", ()) if Path(name).parent == Path("figures"))
            folder.replaces([*_TABLES, *figures])
        elif not folder.is_empty:
            raise InputError(f"{folder.path} holds other files; give --out a new folder, or an earlier sweep's")

    @property
    def started(self) -> bool:
        return bool(self._stored())

    @property
    def has_complete_tables(self) -> bool:
        return self._stored().get("status") == "complete"

    def run(self, points: list[Point], processes: int, progress: Progress) -> None:
        numbers = iter(range(1, len(points) + 1))

        def note(point: Point, failure: str | None) -> None:
            progress.note(f"{next(numbers)}/{len(points)} {point}" + (f": failed: {failure}" if failure else ""))

        with workers_for(self._options.scheduler, processes, progress) as workers:
            self.store.run(points, workers, note)

    def write(self) -> dict[str, Any]:
        """Write sweep.csv, sweep.json, sweep.html and the figures from the points that have finished."""
        from zcube.reports.sweep import write_sweep_page  # matplotlib is slow to load

        done = [(point, summary) for point in self._points if (summary := self.store.summary(point))]
        recorded = list(dict.fromkeys(name for _, summary in done for name in recorded_columns(summary)))
        metrics = list(self._options.metrics or [*default_columns(self._points[0].scenario), *recorded])
        columns = list(dict.fromkeys([*self._columns, *recorded, *metrics]))
        rows = [row for point, summary in done for row in aggregation.rows_of(point, summary, columns)]
        shown = [
            name
            for name in (rows or [{}])[0]
            if name != aggregation.OVERLOADED and (name not in columns or any(row[name] is not None for row in rows))
        ]
        write_csv(self._folder.draft / "sweep.csv", shown, ([row[name] for name in shown] for row in rows))
        document = self._document(done, rows, metrics, columns)
        document["figures"] = write_sweep_page(self._folder.draft, document)
        stored = write_json(self._folder.draft / "sweep.json", document)
        self._folder.publish()
        return stored | {"folder": str(self._folder.path)}

    def _document(
        self, done: list[tuple[Point, Summary]], rows: list[aggregation.Row], metrics: list[str], columns: list[str]
    ) -> dict[str, Any]:
        points, failures, keys = self._points, self.store.failures, list(self._points[0].settings)
        of_points = (text for _, summary in done for text in (*summary.remarks, *engine_warnings(summary)))
        archives = [self.store.archive(point) for point in {str(point.settings): point for point in points}.values()]
        ours = Archive(origins={file: name for archive in archives for file, name in archive.origins.items()})
        remarks = dict.fromkeys([*ours.without_paths(remarks_so_far()), *of_points])
        ratios = ratio_rows(rows, keys, metrics, self._baseline) if self._baseline else []
        return {
            "format": FORMAT,
            "scenario": points[0].scenario.name,
            "folder": shown_folder(self._folder.path),
            "status": "complete" if len(done) == len(points) else "unfinished",
            "engines": list(dict.fromkeys(point.scenario.engine for point in points)),
            "varied": {key: list(dict.fromkeys(point.settings[key] for point in points)) for key in keys},
            "seeds": list(dict.fromkeys(point.scenario.seed for point in points)),
            "points": len(points),
            "finished": len(done),
            "failures": [
                {"point": str(point), "why": failures[point.name]} for point in points if point.name in failures
            ],
            "remarks": [*remarks, *aggregation.remarks(rows, keys, metrics, columns)],
            "warnings": aggregation.warnings(done),
            "metrics": metrics,
            "curves": aggregation.curves(rows, keys, metrics),
            "baseline": self._baseline and str(self._baseline),
            "ratios": aggregation.curves(ratios, keys, metrics),
        }

    def _stored(self) -> dict[str, Any]:
        """The folder's sweep.json. It is empty if the folder is not a sweep's."""
        file = self._folder.path / "sweep.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            if (stored := json.loads(file.read_bytes()))["format"] == FORMAT and stored["status"]:
                return dict(stored)
        return {"status": "damaged"} if file.is_file() and file.with_name("points").is_dir() else {}

    def _mark_folder(self) -> None:
        if not self.started:
            write_json(self._folder.draft / "sweep.json", {"format": FORMAT, "status": "running"})
            self._folder.publish()
