"""Writes a results folder."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from zcube.results.reader import stored_labels
from zcube.results.rows import NodeRow, PauseRow, PortRow, QueueColumns, RunRows, TransferRow
from zcube.results.summary import FabricResult, Summary
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import (
    check_destination,
    folder_name,
    make_directory,
    write_bytes,
    write_csv,
    write_json,
    write_text,
)
from zcube.testbed.io.pcap import pcap
from zcube.traffic.workloads.base.analysis import COMMON_CSV_FILES, CsvFile
from zcube.traffic.workloads.registry import WORKLOADS

_TOP_FILES = ("summary.json", "scenario.yaml", "report.html")
_FABRIC_FILES = (
    *COMMON_CSV_FILES,
    "pauses.pcap",
    *(kind.analysis.csv_file.name for kind in WORKLOADS.values() if kind.analysis and kind.analysis.csv_file),
)


def check_results_destination(out: Path, overwrite: bool) -> None:
    if check_destination(out, "summary.json", overwrite):
        stored_labels(out)  # a summary.json of someone else's must not be overwritten


class ResultsFolder:
    """Earlier results in the folder stay until `begin` is called, when there is a run to replace them."""

    def __init__(self, out: Path | None, name: str, started: datetime, workload_column: bool) -> None:
        """Without `out`, it makes results/NAME-TIME. With `workload_column`, rows say which workload they are of."""
        self._workload_column = workload_column
        self._made = not (out and out.exists())
        try:
            self.path = out or _new_folder(f"{folder_name(name)}-{started:%Y%m%d-%H%M%S}")
            make_directory(self.path)
            if not os.access(self.path, os.W_OK):
                raise PermissionError(0, "Permission denied")
        except OSError as error:
            raise InputError(
                f"{out or 'results'}: {error.strerror}; give --out a folder that can be written"
            ) from error

    def begin(self, scenario_yaml: str) -> None:
        self._remove_earlier_results()
        write_text(self.path / "scenario.yaml", scenario_yaml)

    def abandon(self) -> None:
        """Remove the folder, if this run made it and has put nothing in it."""
        if self._made:
            with suppress(OSError):
                self.path.rmdir()

    def write_summary(self, summary: Summary) -> None:
        write_json(self.path / "summary.json", summary.as_dict())

    def write_fabric(
        self,
        label: str,
        fabric: FabricResult,
        cases: Mapping[str, RunRows],
        pause_frames: Iterable[tuple[float, bytes]],
    ) -> None:
        folder, runs = self.path / label, cases.values()
        make_directory(folder)
        self._write_csv(folder / "transfers.csv", TransferRow._fields, (row for run in runs for row in run.transfers))
        write_csv(folder / "ports.csv", PortRow._fields, (row for run in runs for row in run.ports))
        write_csv(folder / "nodes.csv", NodeRow._fields, (row for run in runs for row in run.nodes))
        if queues := {case: run.queues for case, run in cases.items() if run.queues}:
            _write_queues(folder / "queues.csv", queues, [row.port for row in next(iter(runs)).ports])
        if any(run.pauses is not None for run in runs):
            write_csv(folder / "pauses.csv", PauseRow._fields, (row for run in runs for row in run.pauses or ()))
            write_bytes(folder / "pauses.pcap", pcap((*frame, len(frame[1])) for frame in sorted(pause_frames)))
        self._write_workloads_files(folder, fabric, cases)

    def _write_workloads_files(self, folder: Path, fabric: FabricResult, cases: Mapping[str, RunRows]) -> None:
        """Workloads of one type share its file."""
        files: dict[CsvFile, list[Sequence[object]]] = {}
        for name, workload in fabric.workloads.items():
            if (analysis := workload.kind.analysis) and analysis.csv_file:
                rows = [(*row, case, name) for case, run in cases.items() for row in run.workloads.get(name, ())]
                files.setdefault(analysis.csv_file, []).extend(rows)
        for file, every_row in files.items():
            if every_row:
                self._write_csv(folder / file.name, (*file.row_type._fields, "case", "workload"), every_row)

    def _write_csv(self, path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """For a file whose last column is `workload`."""
        columns = slice(None) if self._workload_column else slice(-1)
        write_csv(path, header[columns], (row[columns] for row in rows))

    def _remove_earlier_results(self) -> None:
        """Remove what an earlier run wrote here, and nothing that the user has added."""
        if not (self.path / "summary.json").exists():
            return
        labels = stored_labels(self.path)
        for folder in [entry for entry in self.path.iterdir() if entry.name in labels and entry.is_dir()]:
            for name in _FABRIC_FILES:
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        for name in _TOP_FILES:
            (self.path / name).unlink(missing_ok=True)


def _new_folder(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{attempt}" for attempt in itertools.count(2)))
    path = next(path for path in (Path("results", name) for name in names) if not os.path.lexists(path))
    make_directory(path, exist_ok=False)
    return path


def _write_queues(path: Path, cases: Mapping[str, QueueColumns], every_port: Sequence[str]) -> None:
    """A column for each port that had a queue in any case."""
    ports = [port for port in every_port if any(port in queues.queued_bytes for queues in cases.values())]
    rows = []
    for case, queues in cases.items():
        empty = np.zeros(len(queues.times_s), dtype=np.int64)
        columns = [queues.times_s, *(queues.queued_bytes.get(port, empty) for port in ports)]
        rows += [(case, *cells) for cells in zip(*(column.tolist() for column in columns), strict=True)]
    write_csv(path, ["case", "time_s", *ports], rows)
