"""Runs scenarios and commands for the benchmarks, and reads their results."""

import csv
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


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    transfers: dict[str, list[dict[str, str]]]  # by label

    def times_s(self, label: str, case: str) -> NDArray[np.float64]:
        rows = self.transfers[label]
        return np.array([float(row["completion_s"]) for row in rows if row["case"] == case and row["via"] == "fabric"])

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
        summary = zcube.run(scenario, engine=engine, out=out, settings=settings, fabrics=fabrics)
        tables = {label: (out / label / "transfers.csv").read_text().splitlines() for label in summary["fabrics"]}
    return Result(summary, {label: list(csv.DictReader(lines)) for label, lines in tables.items()})


def cost_of(*arguments: str, status: int = 0) -> tuple[str, str]:
    """Run one zcube command, and return its time and peak memory as text. `status` is the expected exit status."""
    began = time.monotonic()
    child = subprocess.Popen([sys.executable, "-m", "zcube", *arguments], stdout=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(child.pid, 0)
    took = f"{time.monotonic() - began:.1f} s" if os.waitstatus_to_exitcode(wait_status) == status else "failed"
    return took, format_size(1024 * usage.ru_maxrss)
