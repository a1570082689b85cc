"""Runs a sweep's points and writes its folder. Finished points are kept there, so an interrupted sweep can resume."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from zcube.analysis.warnings import engine_warnings
from zcube.engines.registry import adapt_jobs, check_jobs, find_engine
from zcube.progress import Progress
from zcube.results.reader import read_summary
from zcube.results.summary import Summary
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import input_files
from zcube.studies.sweeps import aggregation, task
from zcube.studies.sweeps.cluster import dask_workers
from zcube.studies.sweeps.columns import default_columns, known_columns
from zcube.studies.sweeps.points import Point
from zcube.studies.workers import Workers, local_workers
from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.io.output import folder_name, make_directory, write_bytes, write_csv, write_json
from zcube.testbed.io.output_folder import OutputFolder, is_disk_full, output_folder
from zcube.testbed.io.remarks import remarks_so_far
from zcube.testbed.io.wording import counted

FORMAT = 1
_TABLES = ("sweep.json", "sweep.csv", "sweep.html")


def run_sweep(
    points: list[Point],
    out: Path | None,
    metrics: Sequence[str],
    scheduler: str | None,
    jobs: int,
    progress: Progress,
) -> dict[str, Any]:
    """Returns what sweep.json holds. Points that fail are listed there, and do not stop the others."""
    columns = list(dict.fromkeys(name for point in points for name in known_columns(point.scenario)))
    for metric in metrics:
        if metric not in columns:
            raise InputError(f"unknown metric '{metric}'; {suggest(metric, columns)}")
    digest = hashlib.sha256("".join(point.name for point in points).encode()).hexdigest()[:6]
    path = out or Path("results", f"{folder_name(points[0].scenario.name)}-sweep-{digest}")
    inputs = {file for point in points for file in input_files(point.scenario)}
    with output_folder(path, "sweep.json", inputs) as folder:
        sweep = _Sweep(points, folder, columns, metrics or default_columns(points[0].scenario))
        remaining = sweep.unfinished()
        for point in {str(point.settings): point for point in remaining}.values():
            engine = find_engine(point.scenario.engine)
            with located(str(point)):
                point_jobs = adapt_jobs(engine, make_jobs(point.scenario))
            if not scheduler:
                check_jobs(engine, by_label(point_jobs).values())
        progress.note(f"{counted(len(points), 'point')}, of which {len(remaining):,} to run, in {path}.")
        try:
            # Points on a model run first, so that they never compete for the CPU with points that send real packets.
            for emulated in (False, True):
                if batch := [point for point in remaining if _sends_real_packets(point) == emulated]:
                    with _workers(scheduler, 1 if emulated else min(jobs, len(batch)), progress) as workers:
                        sweep.run(batch, workers, progress)
        except BaseException as error:
            if sweep.started and not sweep.has_complete_tables and not is_disk_full(error):
                sweep.write()
            raise
        return sweep.write()


def _sends_real_packets(point: Point) -> bool:
    return find_engine(point.scenario.engine).abilities.real_packets


def _workers(scheduler: str | None, processes: int, progress: Progress) -> AbstractContextManager[Workers]:
    return dask_workers(scheduler, progress) if scheduler else local_workers(processes)


class _Sweep:
    """A sweep's folder, and the points that belong in it."""

    def __init__(self, points: list[Point], folder: OutputFolder, columns: list[str], metrics: Sequence[str]) -> None:
        self._points, self._folder, self._columns, self._metrics = points, folder, columns, metrics
        self._failures: dict[str, str] = {}
        if self.started:
            folder.replaces(_TABLES)
        elif not folder.is_empty:
            raise InputError(f"{folder.path} holds other files; give --out a new folder, or an earlier sweep's")

    @property
    def started(self) -> bool:
        return bool(self._stored_status())

    @property
    def has_complete_tables(self) -> bool:
        return self._stored_status() == "complete"

    def unfinished(self) -> list[Point]:
        return list({point.name: point for point in self._points if not self._summary(point)}.values())

    def run(self, points: list[Point], workers: Workers, progress: Progress) -> None:
        ended = workers.each(task.run_packed, ((point, _packed(point)) for point in points))
        for number, (point, result) in enumerate(ended, 1):
            if isinstance(result, str):
                self._failures[point.name] = result
                progress.note(f"{number}/{len(points)} {point}: failed: {result}")
            else:
                self._store(point, result)
                progress.note(f"{number}/{len(points)} {point}")

    def write(self) -> dict[str, Any]:
        """Write sweep.csv, sweep.json and sweep.html from the points that have finished."""
        from zcube.reports.sweep import write_sweep_page  # matplotlib is slow to load

        done = [(point, summary) for point in self._points if (summary := self._summary(point))]
        rows = [row for point, summary in done for row in aggregation.rows_of(point, summary, self._columns)]
        of_points = (text for _, summary in done for text in (*summary.remarks, *engine_warnings(summary)))
        warnings = dict.fromkeys([*remarks_so_far(), *of_points])
        keys = list(self._points[0].settings)
        columns = [
            name
            for name in (rows or [{}])[0]
            if name != aggregation.OVERLOADED
            and (name not in self._columns or any(row[name] is not None for row in rows))
        ]
        write_csv(self._folder.draft / "sweep.csv", columns, ([row[name] for name in columns] for row in rows))
        document = {
            "format": FORMAT,
            "scenario": self._points[0].scenario.name,
            "folder": str(self._folder.path),
            "status": "complete" if len(done) == len(self._points) else "unfinished",
            "engines": list(dict.fromkeys(point.scenario.engine for point in self._points)),
            "varied": {key: list(dict.fromkeys(point.settings[key] for point in self._points)) for key in keys},
            "seeds": list(dict.fromkeys(point.scenario.seed for point in self._points)),
            "points": len(self._points),
            "finished": len(done),
            "failures": [
                {"point": str(point), "why": self._failures[point.name]}
                for point in self._points
                if point.name in self._failures
            ],
            "remarks": [*warnings, *aggregation.remarks(rows, keys, self._metrics, self._columns)],
            "metrics": list(self._metrics),
            "curves": aggregation.curves(rows, keys, self._metrics),
        }
        stored = write_json(self._folder.draft / "sweep.json", document)
        write_sweep_page(self._folder.draft, stored)
        self._folder.publish()
        return stored

    def _stored_status(self) -> str | None:
        """The status in the folder's sweep.json, or None if the folder is not a sweep's."""
        file = self._folder.path / "sweep.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            if (stored := json.loads(file.read_bytes()))["format"] == FORMAT:
                return str(stored["status"])
        return "damaged" if file.is_file() and file.with_name("points").is_dir() else None

    def _summary(self, point: Point) -> Summary | None:
        """Return the point's stored summary, or None if it has not finished."""
        try:
            summary = read_summary(self._folder.path / "points" / point.name)
        except InputError:
            return None
        return summary if summary.status == "complete" else None

    def _store(self, point: Point, files: task.Files) -> None:
        if not self.started:
            write_json(self._folder.draft / "sweep.json", {"format": FORMAT, "status": "running"})
            self._folder.publish()
        subfolder = f"points/{point.name}"
        for name, content in files.items():
            make_directory((file := self._folder.draft / subfolder / name).parent)
            write_bytes(file, content)
        self._folder.publish_subfolder(subfolder)
        try:
            read_summary(self._folder.path / subfolder)
        except InputError as error:  # otherwise the point would stay unfinished with no reason given
            self._failures[point.name] = f"its results cannot be read back: {error}"


def _packed(point: Point) -> bytes:
    with located(str(point)):
        return task.pack(point.scenario)
