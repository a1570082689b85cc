"""Runs scenarios and commands for the benchmarks, and reads their results."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import zcube
from zcube.testbed.io.units import format_size

Rows = Iterator[Sequence[str]]  # the first is the header
ROUNDS = 3  # of a measurement of speed, of which the median is given
NO_TRACE = ("Not run: ZCUBE_TRACES must name a folder with mooncake-conversation.jsonl",)


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    transfers: dict[str, list[dict[str, str]]]  # by label

    @classmethod
    def stored_in(cls, folder: Path) -> "Result":
        summary = json.loads((folder / "summary.json").read_text())
        tables = {label: (folder / label / "transfers.csv").read_text().splitlines() for label in summary["fabrics"]}
        return cls(summary, {label: list(csv.DictReader(lines)) for label, lines in tables.items()})

    def rows(self, label: str, case: str) -> list[dict[str, str]]:
        """The transfers that crossed the fabric."""
        return [row for row in self.transfers[label] if row["case"] == case and row["via"] == "fabric"]

    def times_s(self, label: str, case: str) -> NDArray[np.float64]:
        return np.array([float(row["completion_s"]) for row in self.rows(label, case)])

    def verdict(self, label: str, case: str) -> str:
        verdict = self.summary["fabrics"][label]["cases"][case]["fidelity"]["verdict"]
        retried = any(retry["fabric"] == label for retry in self.summary["cases"][case]["retries"])
        return f"{verdict} after a retry" if retried else str(verdict)

    def cases(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for case in self.summary["cases"]:
            for label, fabric in self.summary["fabrics"].items():
                if case in fabric["cases"]:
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
        zcube.run(scenario, engine=engine, out=out, settings=settings, fabrics=fabrics)
        return Result.stored_in(out)


def mooncake_trace() -> Path | None:
    trace = Path(os.environ.get("ZCUBE_TRACES", ""), "mooncake-conversation.jsonl")
    return trace if trace.exists() else None


def cost_of(*arguments: str, status: int = 0) -> tuple[str, str]:
    """Run one zcube command, and return its time and peak memory as text. `status` is the expected exit status."""
    began = time.monotonic()
    child = subprocess.Popen([sys.executable, "-m", "zcube", *arguments], stdout=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(child.pid, 0)
    took = f"{time.monotonic() - began:.1f} s" if os.waitstatus_to_exitcode(wait_status) == status else "failed"
    return took, format_size(1024 * usage.ru_maxrss)
