"""Compares each of some stored runs with the first."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zcube.analysis.warnings import engine_warnings, unfinished_warning
from zcube.reports.comparison import run_warnings
from zcube.results.frames import Results
from zcube.results.reader import read_summary
from zcube.results.summary import Summary
from zcube.studies.comparison.differences import Times, change
from zcube.studies.comparison.settings import differing_settings
from zcube.testbed.errors import InputError
from zcube.testbed.io.wording import listed


class _Part(NamedTuple):
    """One workload, on one fabric, in one case."""

    case: str
    workload: str
    fabric: str


class _Run:
    def __init__(self, folder: Path) -> None:
        self.summary: Summary = read_summary(folder)
        self.tables = Results(folder)
        self.parts = [
            _Part(case, workload, label)
            for case, result in self.summary.cases.items()
            for workload in result.workloads
            for label in self.summary.runs(case)
        ]

    def times(self, part: _Part) -> dict[str, Times]:
        """By metric. A transfer's time includes its wait for a decode GPU, as it does when fabrics are ranked."""

        def rows(table: Any) -> Any:
            return table[
                (table["case"] == part.case) & (table["workload"] == part.workload) & (table["fabric"] == part.fabric)
            ]

        found = {}
        if len(self.tables.requests) and len(requests := rows(self.tables.requests)):
            requests = requests[requests["warm_up"] == 0].set_index("id")
            lengths = requests[["input_tokens", "output_tokens"]]
            decoded = requests["output_tokens"] > 1
            found = {
                "ttft_s": Times(requests["ttft_s"], lengths),
                "tpot_s": Times(requests["tpot_s"][decoded], lengths[decoded]),
            }
        sent = rows(self.tables.transfers).query("via == 'fabric'").sort_values(["start_s", "id"]).set_index("id")
        return found | {
            "completion_s": Times(
                sent["completion_s"] + sent.get("waited_s", 0), sent[["bytes"]].join(self._senders(sent, part))
            )
        }

    def _senders(self, sent: Any, part: _Part) -> Any:
        """In serving, which GPU sends a request's cache depends on the run."""
        return sent[[] if self.summary.fabrics[part.fabric].workloads[part.workload].type == "serving" else ["src"]]


def compare_runs(folders: Sequence[Path]) -> dict[str, Any]:
    if len(folders) < 2:
        raise InputError("give at least two folders that `zcube run` wrote; the first is the baseline")
    runs = [_Run(folder) for folder in folders]
    return {
        "runs": [_describe(folder, run.summary) for folder, run in zip(folders, runs, strict=True)],
        "settings": differing_settings([(folder, run.summary) for folder, run in zip(folders, runs, strict=True)]),
        "differences": [
            {"run": str(folder), **row}
            for folder, run in zip(folders[1:], runs[1:], strict=True)
            for row in _rows(runs[0], run, folder)
        ],
    }


def _describe(folder: Path, summary: Summary) -> dict[str, Any]:
    warnings = [*filter(None, [unfinished_warning(summary)]), *engine_warnings(summary), *run_warnings(summary)]
    return {
        "folder": str(folder),
        "scenario": summary.scenario,
        "engine": summary.engine,
        "seed": summary.seed,
        "warnings": warnings,
    }


def _rows(baseline: _Run, run: _Run, folder: Path) -> Iterator[dict[str, Any]]:
    pairs = [(base, part) for part in run.parts if (base := _counterpart(part, run, baseline))]
    if not pairs:
        raise InputError(
            f"{folder} has no case and workload in common with the first run, which has the cases "
            f"{listed(list(baseline.summary.cases))}"
        )
    for base, part in pairs:
        before, after = baseline.times(base), run.times(part)
        for metric in (metric for metric in after if metric in before and len(after[metric].seconds)):
            yield {
                **part._asdict(),
                "baseline_fabric": base.fabric,
                "metric": metric,
                **change(before[metric], after[metric]).as_dict(),
            }


def _counterpart(part: _Part, run: _Run, baseline: _Run) -> _Part | None:
    """The baseline's part with the same names. A fabric that the baseline lacks is set against its first one.

    If each run has just one case, or one workload, their names need not agree.
    """
    fitting = baseline.parts
    for field in ("case", "workload"):
        only_one = all(len({getattr(other, field) for other in one.parts}) == 1 for one in (run, baseline))
        fitting = [other for other in fitting if only_one or getattr(other, field) == getattr(part, field)]
    return next((other for other in fitting if other.fabric == part.fabric), fitting[0] if fitting else None)
