"""Runs points, and keeps their results in a folder's points/. What is already there is not run again."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from zcube.progress import Progress
from zcube.results.reader import read_summary
from zcube.results.summary import Summary
from zcube.runner.archive import Archive, make_archive
from zcube.scenarios.jobs import make_jobs
from zcube.studies.sweeps import task
from zcube.studies.sweeps.cluster import dask_workers
from zcube.studies.sweeps.points import Point
from zcube.studies.workers import Workers, local_workers
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.output import copy_file, make_directory, write_bytes
from zcube.testbed.io.output_folder import OutputFolder
from zcube.testbed.io.remarks import collected_remarks


def workers_for(scheduler: str | None, processes: int, progress: Progress) -> AbstractContextManager[Workers]:
    return dask_workers(scheduler, progress) if scheduler else local_workers(processes)


class PointStore:
    def __init__(self, folder: OutputFolder, before_storing: Callable[[], None]) -> None:
        """`before_storing` marks the folder as its owner's, so that an interrupted command can go on in it."""
        self.failures: dict[str, str] = {}  # why, by the point's name
        self._folder, self._before_storing = folder, before_storing
        self._shared = Archive()

    def path(self, point: Point) -> Path:
        return self._folder.path / point.folder

    def archive(self, point: Point) -> Archive:
        return make_archive(point.scenario, point.functions, self.path(point), point.source, self._shared)

    def summary(self, point: Point) -> Summary | None:
        """Return the point's stored summary, or None if it has not finished."""
        try:
            summary = read_summary(self.path(point))
        except InputError:
            return None
        return summary if summary.status == "complete" else None

    def unfinished(self, points: Iterable[Point]) -> list[Point]:
        return list({point.name: point for point in points if not self.summary(point)}.values())

    def run(self, points: Sequence[Point], workers: Workers, on_end: Callable[[Point, str | None], None]) -> None:
        """`on_end` is called with each point, and why it failed if it did. A failure does not stop the others."""
        for (point, archive), result in workers.each(task.run_packed, map(self._call, points)):
            if isinstance(result, str):
                self.failures[point.name] = archive.without_paths(result)
            else:
                self._store(point, archive, result)
            on_end(point, self.failures.get(point.name))

    def _call(self, point: Point) -> tuple[tuple[Point, Archive], bytes]:
        with located(str(point)), collected_remarks() as remarks:
            archive, jobs = self.archive(point), make_jobs(point.scenario, point.functions)
        return (point, archive), task.pack(archive, jobs, remarks, point.with_tables)

    def _store(self, point: Point, archive: Archive, files: task.Files) -> None:
        self._before_storing()
        for name, source in self._shared.copies.items():
            if isinstance(source, Path) and not (self._folder.path / name).is_file():
                make_directory((self._folder.draft / name).parent)
                copy_file(source, self._folder.draft / name)
                self._folder.publish_subfolder(name.rpartition("/")[0])
        draft = self._folder.draft / point.folder
        archive.write(draft)
        for name, content in files.items():
            make_directory((draft / name).parent)
            write_bytes(draft / name, content)
        self._folder.publish_subfolder(point.folder)
        try:
            read_summary(self.path(point))
        except InputError as error:  # otherwise the point would stay unfinished with no reason given
            self.failures[point.name] = f"its results cannot be read back: {error}"
