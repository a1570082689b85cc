"""Stored results as pandas DataFrames. `zcube` exports the class, so attributes may be added but never changed."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas

from zcube.results.reader import check_tables, read_summary
from zcube.results.summary import Summary
from zcube.results.sweep_folder import StoredPoint, is_sweep, read_sweep, stored_points
from zcube.testbed.model.workload import ONLY_WORKLOAD

_TEXT = ("case", "workload", "src", "dst", "port", "node", "peer", "peer_port", "own_name", "paths", "ports", "fabric")


class Results:
    """The results of a run or a sweep, as `zcube.load` returns them. Each table is read when it is first used.

    Every table has the columns `fabric` and `case`. The tables of a sweep also have a column for each varied setting,
    and the columns `seed` and `engine`. A table is empty if no run has it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        """The folder that the results are read from."""
        self._is_sweep = is_sweep(folder)
        self.summary: dict[str, Any] = read_sweep(folder) if self._is_sweep else read_summary(folder).as_dict()
        """The dict that `zcube.run` or `zcube.sweep` returned."""

    def __repr__(self) -> str:
        return f"zcube.load({str(self.folder)!r})"

    @cached_property
    def runs(self) -> pandas.DataFrame:
        """A row for each fabric and case: the rows of sweep.csv, or a single run's numbers from summary.json."""
        if self._is_sweep:
            settings = [self._columns_of(point) for point in stored_points(self.folder, each_row=True)]
            return (
                _read_csv(self.folder / "sweep.csv").assign(**pandas.DataFrame(settings))
                if settings
                else pandas.DataFrame()
            )
        rows = [
            {"fabric": label, "case": case, "seed": self.summary["seed"], "engine": self.summary["engine"], **run}
            for label, fabric in self.summary["fabrics"].items()
            for case, run in fabric["cases"].items()
        ]
        return pandas.json_normalize(rows)

    @cached_property
    def transfers(self) -> pandas.DataFrame:
        """A row for each transfer."""
        return self._table("transfers.csv")

    @cached_property
    def ports(self) -> pandas.DataFrame:
        """A row for each port, with what it sent and how much it queued."""
        return self._table("ports.csv")

    @cached_property
    def nodes(self) -> pandas.DataFrame:
        """A row for each GPU and switch, with the bytes that it sent and received."""
        return self._table("nodes.csv")

    @cached_property
    def requests(self) -> pandas.DataFrame:
        """A row for each request of a `serving` workload."""
        return self._table("requests.csv")

    @cached_property
    def pauses(self) -> pandas.DataFrame:
        """The PFC pauses, each with the port that was stopped."""
        return self._table("pauses.csv")

    @cached_property
    def rates(self) -> pandas.DataFrame:
        """The rates of the slowest transfers over time, on `roce` or with DCQCN."""
        return self._table("rates.csv")

    @cached_property
    def queues(self) -> pandas.DataFrame:
        """A row for each sample of each port that ever had a queue, with its `queued_bytes`."""
        return self._table("queues.csv", by_port="queued_bytes")

    @cached_property
    def link_use(self) -> pandas.DataFrame:
        """A row for each time interval of each port that sent anything, with its `load`."""
        return self._table("link_use.csv", by_port="load")

    @cached_property
    def _runs(self) -> list[tuple[Path, Summary, dict[str, object]]]:
        """Each run's folder, its summary, and the columns that tell it from the others."""
        if not self._is_sweep:
            return [(self.folder, read_summary(self.folder), {})]
        found = [(point, read_summary(point.folder)) for point in stored_points(self.folder)]
        return [
            (point.folder, summary, self._columns_of(point) | {"seed": summary.seed, "engine": summary.engine})
            for point, summary in found
        ]

    def _columns_of(self, point: StoredPoint) -> dict[str, object]:
        return {key: _typed(value, self.summary["varied"][key]) for key, value in point.settings.items()}

    def _table(self, name: str, by_port: str | None = None) -> pandas.DataFrame:
        parts = []
        for folder, summary, columns in self._runs:
            check_tables(folder, summary, name)
            for label in summary.fabrics:
                if (path := folder / label / name).exists():
                    table = _read_csv(path)
                    if by_port:
                        times = [column for column in ("case", "time_s", "start_s", "end_s") if column in table]
                        table = table.melt(times, var_name="port", value_name=by_port)
                    if name in ("transfers.csv", "requests.csv") and "workload" not in table:
                        table["workload"] = ONLY_WORKLOAD
                    for place, (key, value) in enumerate((columns | {"fabric": label}).items()):
                        table.insert(place, f"varied.{key}" if key in table else key, value)
                    parts.append(table)
        return pandas.concat(parts, ignore_index=True) if parts else pandas.DataFrame(columns=["fabric", "case"])


def _read_csv(path: Path) -> pandas.DataFrame:
    """Only an empty cell is missing, so a fabric may be called NA, or 1."""
    text = dict.fromkeys(_TEXT, str)
    return pandas.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])


def _typed(value: str, every_value: list[str]) -> object:
    """A setting's value as a number, if all its values are numbers."""
    with suppress(ValueError):
        if all(type(json.loads(other)) in (int, float) for other in every_value):
            return json.loads(value)
    return value
