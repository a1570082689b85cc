"""Runs a sweep's points and writes its folder. Finished points are kept there, so an interrupted sweep can resume."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from zcube.analysis.warnings import engine_warnings
from zcube.engines.registry import check_jobs, find_engine
from zcube.progress import Progress
from zcube.results.reader import read_summary
from zcube.results.summary import Summary
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.studies.sweeps import aggregation, task
from zcube.studies.sweeps.cluster import dask_workers
from zcube.studies.sweeps.columns import default_columns, known_columns
from zcube.studies.sweeps.points import Point
from zcube.studies.workers import Workers, local_workers
from zcube.testbed.errors import InputError, MachineError, located, suggest
from zcube.testbed.io.output import folder_name, make_directory, write_bytes, write_csv, write_json
from zcube.testbed.io.wording import counted

FORMAT = 1


def run_sweep(
    points: list[Point],
    out: Path | None,
    metrics: Sequence[str],
    scheduler: str | None,
    jobs: int,
    progress: Progress,
) -> dict[str, Any]:
    """Returns what sweep.json holds. Points that fail are listed there, and do not stop the others."""
    sweep = _Sweep(points, out, metrics)
    remaining = sweep.unfinished()
    for point in {str(point.settings): point for point in remaining}.values():
        with located(str(point)):
            point_jobs = make_jobs(point.scenario)
        if not scheduler:
            check_jobs(find_engine(point.scenario.engine), by_label(point_jobs).values())
    progress.note(f"{counted(len(points), 'point')}, of which {len(remaining):,} to run, in {sweep.folder}.")
    try:
        # Points on a model run first, so that they never compete for the CPU with points that send real packets.
        for emulated in (False, True):
            if batch := [point for point in remaining if _sends_real_packets(point) == emulated]:
                with _workers(scheduler, 1 if emulated else min(jobs, len(batch)), progress) as workers:
                    sweep.run(batch, workers, progress)
    except OSError as error:
        raise MachineError(f"{error.filename or sweep.folder}: {error.strerror or error}") from error
    finally:
        summary = sweep.write() if sweep.started else {}
    return summary


def _sends_real_packets(point: Point) -> bool:
    return find_engine(point.scenario.engine).abilities.real_packets


def _workers(scheduler: str | None, processes: int, progress: Progress) -> AbstractContextManager[Workers]:
    return dask_workers(scheduler, progress) if scheduler else local_workers(processes)


class _Sweep:
    """A sweep's folder, and the points that belong in it."""

    def __init__(self, points: list[Point], out: Path | None, metrics: Sequence[str]) -> None:
        self._columns = list(dict.fromkeys(name for point in points for name in known_columns(point.scenario)))
        for metric in metrics:
            if metric not in self._columns:
                raise InputError(f"unknown metric '{metric}'; {suggest(metric, self._columns)}")
        self._points = points
        scenario = points[0].scenario
        self._metrics = metrics or default_columns(scenario)
        self._failures: dict[str, str] = {}
        digest = hashlib.sha256("".join(point.name for point in points).encode()).hexdigest()[:6]
        self.folder = out or Path("results", f"{folder_name(scenario.name)}-sweep-{digest}")
        try:
            if self.folder.exists() and not self.started and any(self.folder.iterdir()):
                raise InputError(f"{self.folder} holds other files; give --out a new folder, or an earlier sweep's")
        except OSError as error:
            raise InputError(f"{self.folder}: {error.strerror}; give another --out") from error

    @property
    def started(self) -> bool:
        return (self.folder / "sweep.json").is_file() and (self.folder / "points").is_dir()

    def unfinished(self) -> list[Point]:
        return list({point.name: point for point in self._points if not self._summary(point)}.values())

    def run(self, points: list[Point], workers: Workers, progress: Progress) -> None:
        if not self.started:
            make_directory(self.folder / "points")
            write_json(self.folder / "sweep.json", {"format": FORMAT, "status": "running"})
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
        warnings = dict.fromkeys(warning for _, summary in done for warning in engine_warnings(summary))
        keys = list(self._points[0].settings)
        columns = [
            name
            for name in (rows or [{}])[0]
            if name != aggregation.OVERLOADED
            and (name not in self._columns or any(row[name] is not None for row in rows))
        ]
        write_csv(self.folder / "sweep.csv", columns, ([row[name] for name in columns] for row in rows))
        document = {
            "format": FORMAT,
            "scenario": self._points[0].scenario.name,
            "folder": str(self.folder),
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
        stored = write_json(self.folder / "sweep.json", document)
        write_sweep_page(self.folder, stored)
        return stored

    def _summary(self, point: Point) -> Summary | None:
        """Return the point's stored summary, or None if it has not finished."""
        try:
            summary = read_summary(self.folder / "points" / point.name)
        except InputError:
            return None
        return summary if summary.status == "complete" else None

    def _store(self, point: Point, files: task.Files) -> None:
        folder = self.folder / "points" / point.name
        # summary.json is written last, because it marks the point as finished.
        for name in sorted(files, key=lambda name: name == "summary.json"):
            make_directory((folder / name).parent)
            write_bytes(folder / name, files[name])
        try:
            read_summary(folder)
        except InputError as error:  # otherwise the point would stay unfinished with no reason given
            self._failures[point.name] = f"its results cannot be read back: {error}"


def _packed(point: Point) -> bytes:
    with located(str(point)):
        return task.pack(point.scenario)
