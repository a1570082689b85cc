"""Runs designs on the scenarios, whole and with one switch down, as points of a sweep."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean

import yaml

from zcube.engines.registry import adapt_jobs, find_engine
from zcube.progress import Progress
from zcube.reports.comparison import run_warnings
from zcube.results.summary import RunResult, Summary
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.schema import Scenario
from zcube.studies.search.front import short_spec
from zcube.studies.search.results import Confirmation, DesignResult, Failure
from zcube.studies.search.space import Design
from zcube.studies.sweeps.columns import column_values
from zcube.studies.sweeps.points import Point
from zcube.studies.sweeps.store import PointStore
from zcube.studies.workers import Workers
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.io.settings import validate
from zcube.testbed.model.observer import Observer

MOST_SWITCHES_TRIED = 64

_LABEL = "design"
# A finalist is not run if it would take both this long, and so many times as long as the quickest.
_PATIENCE_S, _PATIENCE_FACTOR = 300, 20


@dataclass
class _Trial:
    times_s: list[list[float]]  # by scenario, then by seed
    switches: list[str]  # the busiest first
    failures: dict[str, Failure] = field(default_factory=dict)


def severity(failure: Failure) -> tuple[float, float]:
    """Any lost transfer is worse than any delay."""
    return failure.lost_share, failure.time_s or 0.0


class Trials:
    """A design's time is the geometric mean over the scenarios, and over their cases and workloads."""

    def __init__(
        self, scenarios: Sequence[Scenario], seeds: int, store: PointStore, workers: Workers, progress: Progress
    ) -> None:
        self.failed: dict[str, str] = {}  # by spec: why a design has no result
        self.warnings: dict[str, None] = {}  # of the finalists' runs
        self._documents = [yaml.safe_load(scenario.as_yaml()) for scenario in scenarios]
        self._seeds, self._store, self._workers, self._progress = seeds, store, workers, progress
        self._trials: dict[Design, _Trial] = {}

    def results(self) -> dict[Design, DesignResult]:
        return {
            design: DesignResult(
                spec=design.spec,
                type=design.fabric.kind,
                switches=len(design.fabric.boxed_switches),
                usd=design.usd,
                time_s=geometric_mean(map(fmean, trial.times_s)),
                times_s=list(map(fmean, trial.times_s)),
                worst_failure=max(trial.failures.values(), key=severity),
                switches_tried=len(trial.failures),
            )
            for design, trial in self._trials.items()
        }

    def check(self, design: Design) -> None:
        """Make the scenarios' traffic once, so that their errors and remarks reach the user."""
        for point in self._points(design):
            with located(point.scenario.name):
                make_jobs(point.scenario)

    def try_out(self, designs: Sequence[Design]) -> None:
        """Run each whole, and then without the busiest of each kind of switch that it has."""
        whole = {design: [self._points(design, seed=seed) for seed in range(self._seeds)] for design in designs}
        self._run(point for by_seed in whole.values() for points in by_seed for point in points)
        for design, by_seed in whole.items():
            times_s = [[self._time_s(design, point) for point in points] for points in zip(*by_seed, strict=True)]
            if design.spec not in self.failed:
                self._trials[design] = _Trial(times_s, self._by_traffic(by_seed[0]))
        self._fail(
            {
                design: _one_of_each_kind(design, self._trials[design].switches)
                for design in designs
                if design in self._trials
            }
        )

    def try_every_switch(self, designs: Iterable[Design]) -> bool:
        """Returns whether there was any that had not been tried."""
        untried = {
            design: [name for name in trial.switches[:MOST_SWITCHES_TRIED] if name not in trial.failures]
            for design in designs
            for trial in [self._trials[design]]
        }
        self._fail(untried)
        return any(untried.values())

    def confirm(self, designs: Sequence[Design], engine: str) -> dict[Design, Confirmation]:
        points = {design: self._points(design, engine=engine, with_tables=True) for design in designs}
        expected_s = {design: sum(map(_expected_s, of_design)) for design, of_design in points.items()}
        patience_s = max(_PATIENCE_S, _PATIENCE_FACTOR * min(expected_s.values()))
        found = {}
        for design in (design for design in designs if expected_s[design] >= patience_s):
            why_not = "it would take far longer to run than the others, so it was left out"
            found[design] = Confirmation(time_s=None, change=None, why_not=why_not, folders=[])
            del points[design]
        self._run(
            point for design in sorted(points, key=lambda design: -expected_s[design]) for point in points[design]
        )
        for design, of_design in points.items():
            times_s = [self._time_s(design, point) for point in of_design]
            failure = self.failed.pop(design.spec, None)
            time_s = None if failure else geometric_mean(times_s)
            before_s = geometric_mean(by_seed[0] for by_seed in self._trials[design].times_s)
            folders = [point.folder for point in of_design]
            found[design] = Confirmation(
                time_s=time_s, change=time_s and time_s / before_s - 1, why_not=failure, folders=folders
            )
            for summary in filter(None, map(self._store.summary, of_design)):
                self.warnings |= dict.fromkeys(
                    text.replace(f"{_LABEL} ", f"{short_spec(design.spec)} ") for text in run_warnings(summary)
                )
        return found

    def _fail(self, switches: Mapping[Design, Sequence[str]]) -> None:
        """Failures are run with the first seed. Their times are scaled by what the other seeds add to the whole."""
        points = {
            (design, name): self._points(design, down=name) for design, names in switches.items() for name in names
        }
        self._run(point for of_failure in points.values() for point in of_failure)
        for (design, name), of_failure in points.items():
            summaries = [self._summary(design, point) for point in of_failure]
            if design.spec in self.failed:
                self._trials.pop(design, None)
            else:
                trial = self._trials[design]
                trial.failures[name] = _failure(name, list(filter(None, summaries)), trial.times_s)

    def _points(
        self, design: Design, seed: int = 0, engine: str = "fluid", down: str | None = None, with_tables: bool = False
    ) -> list[Point]:
        """One for each scenario. `seed` counts from the scenario's own."""
        changes = {
            "fabrics": {_LABEL: dict(design.settings)},
            "engine": engine,
            "events": down and [{"at_s": 0, "down": down}],
        }
        scenarios = (
            validate(Scenario, document | changes | {"seed": document["seed"] + seed}) for document in self._documents
        )
        return [Point({_LABEL: design.spec}, scenario, with_tables=with_tables) for scenario in scenarios]

    def _run(self, points: Iterable[Point]) -> None:
        remaining, ended = self._store.unfinished(points), list[Point]()
        self._progress.status(lambda: f"{len(ended):,} of {len(remaining):,} runs")
        with collected_remarks(pass_on=False):  # the scenarios' own have been made already
            self._store.run(remaining, self._workers, lambda point, _: ended.append(point))

    def _summary(self, design: Design, point: Point) -> Summary | None:
        if not (summary := self._store.summary(point)):
            self.failed.setdefault(design.spec, self._store.failures.get(point.name, "its results are missing"))
        return summary

    def _time_s(self, design: Design, point: Point) -> float:
        """Zero if it has none, and then the design has `failed`."""
        summary = self._summary(design, point)
        if summary and (time_s := _mean_time_s(summary)):
            return time_s
        causes = (run.failure for run in (_runs(summary) if summary else ()))
        self.failed.setdefault(
            design.spec, next(filter(None, causes), "its transfers do not all cross the fabric and end")
        )
        return 0.0

    def _by_traffic(self, points: Sequence[Point]) -> list[str]:
        """The switches, by their share of each scenario's bytes."""
        shares: Counter[str] = Counter()
        for point in points:
            with (self._store.path(point) / _LABEL / "nodes.csv").open(encoding="utf-8", newline="") as file:
                sent = [(row["node"], int(row["sent_bytes"])) for row in csv.DictReader(file) if row["role"] != "gpu"]
            total_bytes = max(1, sum(size_bytes for _, size_bytes in sent))
            for name, size_bytes in sent:
                shares[name] += round(1e9 * size_bytes / total_bytes)
        return [name for name, _ in shares.most_common()]


def _expected_s(point: Point) -> float:
    """How long its engine expects to take. It is infinite if the engine refuses it as too long."""
    engine, total_s = find_engine(point.scenario.engine), 0.0
    with collected_remarks(pass_on=False):
        for (job,) in (by_label.values() for by_label in adapt_jobs(engine, make_jobs(point.scenario)).values()):
            try:
                forecast = engine.prepare([job], Observer()).forecast(job)
            except InputError:
                return math.inf
            total_s += forecast.wall_s if forecast else 0.0
    return total_s


def _one_of_each_kind(design: Design, switches: Sequence[str]) -> list[str]:
    """The first switch of each role and number of ports."""
    fabric, first = design.fabric, dict[tuple[str, int], str]()
    nodes = {fabric.names[node]: node for node in fabric.switch_nodes}
    for name in switches:
        first.setdefault((fabric.role(nodes[name]), len(fabric.ports_of[nodes[name]])), name)
    return list(first.values())


def _runs(summary: Summary) -> list[RunResult]:
    return list(summary.fabrics[_LABEL].cases.values())


def _mean_time_s(summary: Summary) -> float | None:
    """Of each workload's first metric, which is always a time. A wait for a decode GPU counts as a transfer's."""
    times_s = []
    for run in _runs(summary):
        values = column_values(summary, _LABEL, run)
        for name, workload in run.workloads.items():
            time_s = values[f"{name}.{workload.kind.default_sweep_columns[0]}"]
            times_s.append(time_s and time_s + workload.mean_wait_s)
    return geometric_mean(times_s) if all(times_s) else None


def _failure(switch: str, summaries: Sequence[Summary], whole_s: Sequence[Sequence[float]]) -> Failure:
    times_s = list(map(_mean_time_s, summaries))
    lost_share = fmean(
        # A workload that has no time has lost some of its work, even if that was never sent.
        max(summary.fabrics[_LABEL].cut_off, time_s is None) / max(1, summary.fabrics[_LABEL].transfers)
        for summary, time_s in zip(summaries, times_s, strict=True)
    )
    scaled_s = ((time_s or 0) / by_seed[0] * fmean(by_seed) for time_s, by_seed in zip(times_s, whole_s, strict=True))
    return Failure(
        switch=switch,
        gpus_cut_off=max((len(event.cut_off_gpus) for event in _runs(summaries[0])[0].events), default=0),
        lost_share=lost_share,
        time_s=None if lost_share else geometric_mean(scaled_s),
    )
