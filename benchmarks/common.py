import csv
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import zcube

Rows = Iterator[Sequence[str]]  # the first is the header


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    transfers: dict[str, list[dict[str, str]]]  # by label

    def times_s(self, label: str, case: str) -> NDArray[np.float64]:
        rows = self.transfers[label]
        return np.array([float(row["completion_s"]) for row in rows if row["case"] == case and row["via"] == "fabric"])

    def verdict(self, label: str, case: str) -> str:
        word = self.summary["fabrics"][label]["cases"][case]["fidelity"]["verdict"]
        return f"{word} after a retry" if self.summary["cases"][case]["retry"] else str(word)

    def cases(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for case in self.summary["cases"]:
            for label, fabric in self.summary["fabrics"].items():
                yield label, case, fabric["cases"][case]


def measure(
    scenario: str,
    engine: str,
    settings: Mapping[str, object] | None = None,
    fabrics: Sequence[str] = (),
    flows: str = "",
) -> Result:
    """Run a built-in scenario, with `flows` as the rows of its flow list if they are given."""
    with tempfile.TemporaryDirectory() as folder:
        out, settings = Path(folder, "out"), dict(settings or {})
        if flows:
            Path(folder, "flows.csv").write_text("start_s,src,dst,bytes\n" + flows)
            settings["workload"] = {"type": "flows", "file": Path(folder, "flows.csv")}
        summary = zcube.run(scenario, engine=engine, out=out, settings=settings, fabrics=fabrics)
        tables = {label: (out / label / "transfers.csv").read_text().splitlines() for label in summary["fabrics"]}
    return Result(summary, {label: list(csv.DictReader(lines)) for label, lines in tables.items()})
