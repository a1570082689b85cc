"""Writes the files of a results folder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from zcube.results.reader import stored_labels
from zcube.results.rows import LinkUseColumns, NodeRow, PauseRow, PortRow, QueueColumns, RateRow, RunRows, TransferRow
from zcube.results.summary import FabricResult, Summary
from zcube.testbed.io.output import (
    make_directory,
    write_bytes,
    write_csv,
    write_json,
)
from zcube.testbed.io.pcap import pcap
from zcube.traffic.workloads.base.analysis import COMMON_CSV_FILES, CsvFile
from zcube.traffic.workloads.registry import WORKLOADS

_TOP_FILES = ("summary.json", "scenario.yaml", "report.html")
FABRIC_FILES = (
    *COMMON_CSV_FILES,
    "pauses.pcap",
    *(kind.analysis.csv_file.name for kind in WORKLOADS.built_in.values() if kind.analysis and kind.analysis.csv_file),
)


def stored_files(folder: Path) -> list[str]:
    """The files that an earlier run may have written, but for its copies of inputs. The user's own are not listed."""
    labels = stored_labels(folder)
    fabrics = [entry.name for entry in folder.iterdir() if entry.name in labels]
    return [*_TOP_FILES, *(f"{label}/{name}" for label in fabrics for name in FABRIC_FILES)]


class ResultsWriter:
    def __init__(self, path: Path, workload_column: bool) -> None:
        """With `workload_column`, rows say which workload they are of."""
        self.path = path
        self.row_counts: dict[str, int] = {}  # of each table that has been written, by its path in the folder
        self._workload_column = workload_column

    def write_summary(self, summary: Summary) -> None:
        write_json(self.path / "summary.json", summary.as_dict())

    def write_nodes(self, label: str, rows: Iterable[NodeRow]) -> None:
        make_directory(self.path / label)
        self._write(self.path / label / "nodes.csv", NodeRow._fields, rows)

    def write_fabric(
        self,
        label: str,
        fabric: FabricResult,
        cases: Mapping[str, RunRows],
        pause_frames: Iterable[tuple[float, bytes]],
    ) -> None:
        folder, runs = self.path / label, cases.values()
        make_directory(folder)
        transfers = (row for run in runs for row in run.transfers)
        self._write_by_workload(folder / "transfers.csv", TransferRow._fields, transfers)
        self._write(folder / "ports.csv", PortRow._fields, (row for run in runs for row in run.ports))
        self.write_nodes(label, (row for run in runs for row in run.nodes))
        if queues := {case: run.queues for case, run in cases.items() if run.queues}:
            self._write(folder / "queues.csv", *_queue_table(queues, [row.port for row in next(iter(runs)).ports]))
        if link_use := {case: run.link_use for case, run in cases.items() if run.link_use}:
            self._write(folder / "link_use.csv", *_link_use_table(link_use))
        if any(run.pauses is not None for run in runs):
            self._write(folder / "pauses.csv", PauseRow._fields, (row for run in runs for row in run.pauses or ()))
            write_bytes(folder / "pauses.pcap", pcap((*frame, len(frame[1])) for frame in sorted(pause_frames)))
        if any(run.rates is not None for run in runs):
            self._write(folder / "rates.csv", RateRow._fields, (row for run in runs for row in run.rates or ()))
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
                self._write_by_workload(folder / file.name, (*file.row_type._fields, "case", "workload"), every_row)

    def _write_by_workload(self, path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """For a file whose last column is `workload`."""
        columns = slice(None) if self._workload_column else slice(-1)
        self._write(path, header[columns], (row[columns] for row in rows))

    def _write(self, path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.row_counts[path.relative_to(self.path).as_posix()] = write_csv(path, header, rows)


def _queue_table(
    cases: Mapping[str, QueueColumns], every_port: Sequence[str]
) -> tuple[list[str], list[tuple[object, ...]]]:
    """A column for each port that had a queue in any case."""
    ports = [port for port in every_port if any(port in queues.queued_bytes for queues in cases.values())]
    rows = []
    for case, queues in cases.items():
        empty = np.zeros(len(queues.times_s), dtype=np.int64)
        columns = [queues.times_s, *(queues.queued_bytes.get(port, empty) for port in ports)]
        rows += [(case, *cells) for cells in zip(*(column.tolist() for column in columns), strict=True)]
    return ["case", "time_s", *ports], rows


def _link_use_table(cases: Mapping[str, LinkUseColumns]) -> tuple[list[str], list[tuple[object, ...]]]:
    """A column for each port that sent anything in any case."""
    ports = list(dict.fromkeys(port for use in cases.values() for port in use.loads))
    rows = []
    for case, use in cases.items():
        idle = np.zeros(len(use.times_s) - 1)
        table = np.column_stack([use.times_s[:-1], use.times_s[1:], *(use.loads.get(port, idle) for port in ports)])
        rows += [(case, *cells) for cells in table.tolist()]
    return ["case", "start_s", "end_s", *ports], rows
