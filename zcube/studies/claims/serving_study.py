"""Z.ai's two serving experiments. One parameter is fitted to the first, frozen, and carried into the second."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from zcube.engines.engine import Engine
from zcube.engines.registry import check_jobs
from zcube.progress import Progress
from zcube.runner.experiment import measure
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import with_overrides
from zcube.scenarios.schema import Scenario
from zcube.studies.claims.assumptions import Assumptions, Changes
from zcube.studies.claims.trials import Document, Trials, change, measures
from zcube.testbed.errors import located
from zcube.testbed.io.settings import validate
from zcube.traffic.workloads.serving.metrics import TokenMetrics

NIC_CAP = {"throughput": 0.19, "ttft_mean": -0.22}
MOVE = {"throughput": 0.15, "ttft_p99": -0.406}
NICS = ("100Gbps", "200Gbps")

_BISECTIONS = 9

Pair = tuple[list[Document], list[Document]]  # before and after, by seed
Row = tuple[dict[str, Any], Pair]


class ServingStudy:
    def __init__(self, assumed: Assumptions, packets: Engine | None) -> None:
        """Checks every scenario that it will run, and the machine."""
        self._assumed = assumed
        self._packets = packets
        self._usual = next(iter(assumed.mappings))
        for names, (before, after) in itertools.chain(*self._tables({assumed.fit.key: assumed.fit.unfitted}).values()):
            with located(", ".join(map(str, names.values()))):
                for document in (before[0], after[0]):
                    validate(Scenario, document)
        if packets:
            shorter = self._nic_cap({"workload.requests": assumed.nic_cap.requests_with_packets}, 1)[0][0]
            check_jobs(packets, by_label(make_jobs(validate(Scenario, shorter))).values())

    def run(self, trials: Trials, progress: Progress) -> dict[str, Any]:
        fit = self._assumed.fit
        progress.note(f"Fitting {fit.key} to the gain from 100 to 200 Gb/s.")
        value, found = self._fit(trials)
        progress.note(
            f"It is frozen at {value:,g}{'' if found else ', unfitted: no value in its range gives that gain'}."
        )
        frozen = {fit.key: value}
        study: dict[str, Any] = {"fit": {"key": fit.key, "unfitted": fit.unfitted, "value": value, "found": found}}
        tables = self._tables(frozen)
        for name, rows in tables.items():
            trials.run((document for _, pair in rows for side in pair for document in side), name.replace("_", " "))
            study[name] = [names | trials.change(*pair) for names, pair in rows]
        for row, (_, pair) in zip(study["move"], tables["move"], strict=True):
            for key, part in (
                ("imbalance", "sending_nics"),
                ("imbalance", "leaves"),
                ("prefill_time", "held_by_network"),
            ):
                row[part] = [fmean(own[key][part] for own in trials.figures(side)) for side in pair]
        self._confirm(study, self._tables(frozen, self._assumed.seeds), trials)
        study["packets"] = self._with_packets(self._packets, frozen, trials, progress) if self._packets else None
        return study

    def _confirm(self, study: dict[str, Any], tables: dict[str, list[Row]], trials: Trials) -> None:
        """Where one seed reached a published change, run the others too."""
        for name in ("map", "sensitivity"):
            for row, (_, pair) in zip(study[name], tables[name], strict=True):
                if any(row[key]["change"] / published >= self._assumed.enough for key, published in MOVE.items()):
                    row |= trials.change(*pair)

    def _fit(self, trials: Trials) -> tuple[float, bool]:
        """By bisection. The move to ZCube plays no part in it."""
        fit = self._assumed.fit

        def too_high(value: float) -> bool:
            gain = trials.change(*self._nic_cap({fit.key: value}, self._assumed.seeds))["throughput"]["change"]
            return bool(gain > NIC_CAP["throughput"])

        low, high = fit.lowest, fit.highest
        if (falling := too_high(low)) == too_high(high):
            return fit.unfitted, False
        for _ in range(_BISECTIONS):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if too_high(middle) == falling else (low, middle)
        return float(f"{math.sqrt(low * high):.3g}"), True

    def _tables(self, frozen: Changes, few: int = 1) -> dict[str, list[Row]]:
        assumed = self._assumed
        fit, zcube = assumed.fit, assumed.move.zcube
        varied = {"as assumed": {}, "the parameter left unfitted": {fit.key: fit.unfitted}}
        varied |= {"the fitted parameter doubled": {fit.key: 2 * frozen[fit.key]}, **assumed.sensitivity}
        usual = frozen | assumed.mappings[self._usual]
        return {
            "nic_cap": [
                ({"fitted": fitted}, self._nic_cap(changes, assumed.seeds))
                for fitted, changes in ((False, {fit.key: fit.unfitted}), (True, frozen))
            ],
            "move": [
                ({"mapping": mapping} | names, pair)
                for mapping, changes in assumed.mappings.items()
                for names, pair in self._moves(zcube, frozen | changes, assumed.seeds)
            ],
            "map": [
                ({"mapping": mapping, "cabling": cabling, "load": load} | names, pair)
                for mapping, changes in assumed.mappings.items()
                for (cabling, spec), load in itertools.product(assumed.cablings.items(), assumed.loads)
                for names, pair in self._moves(spec, frozen | changes | {"clients_per_decode_instance": load}, few)
            ],
            "sensitivity": [
                ({"assumption": name, "mapping": mapping} | names, pair)
                for name, changes in varied.items()
                for mapping, baselines in assumed.sensitivity_of.items()
                for names, pair in self._moves(zcube, frozen | assumed.mappings[mapping] | changes, few)
                if names["baseline"] in baselines
            ],
            "nic_cap_sensitivity": [
                ({"assumption": name}, self._nic_cap(usual | changes, 1)) for name, changes in varied.items()
            ],
        }

    def _nic_cap(self, changes: Changes, seeds: int) -> Pair:
        assumed, cap = self._assumed, self._assumed.nic_cap
        changes = assumed.mappings[self._usual] | changes
        before, after = (
            [assumed.document(cap.gpus, nic, cap.fabric, seed + 1, changes) for seed in range(seeds)] for nic in NICS
        )
        return before, after

    def _moves(self, zcube: str, changes: Changes, seeds: int) -> Iterator[Row]:
        move = self._assumed.move

        def on(spec: str) -> list[Document]:
            return [self._assumed.document(move.gpus, move.nic, spec, seed + 1, changes) for seed in range(seeds)]

        return (({"baseline": name}, (on(spec), on(zcube))) for name, spec in move.baselines.items())

    def _with_packets(self, engine: Engine, frozen: Changes, trials: Trials, progress: Progress) -> dict[str, Any]:
        """A shorter run of the first seed, beside the same on the fluid engine."""
        requests = self._assumed.nic_cap.requests_with_packets
        before, after = self._nic_cap(frozen | {"workload.requests": requests}, 1)
        verdicts, emulated = [], []
        for document in (*before, *after):
            scenario = validate(Scenario, with_overrides(document, {"engine": engine.name}))
            with tempfile.TemporaryDirectory() as folder:
                (fabric,) = measure(scenario, make_jobs(scenario), Path(folder), progress).summary.fabrics.values()
            (workload,) = fabric.workloads.values()
            assert isinstance(workload.metrics, TokenMetrics)
            verdicts.append(fabric.fidelity.verdict)
            emulated.append(measures(workload.metrics))
        return {
            "engine": engine.name,
            "requests": requests,
            "verdicts": verdicts,
            "emulated": change(emulated[:1], emulated[1:]),
            "fluid": trials.change(before, after),
        }
