"""Runs the searches of a capacity study, and puts their results together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from zcube.progress import Progress
from zcube.scenarios.economics import Economics
from zcube.studies.capacity import costs, tasks
from zcube.studies.capacity.assumptions import repricings, workload_changes
from zcube.studies.capacity.costs import Equipment
from zcube.studies.capacity.recommendation import Prices, assumption, cheapest, recommend
from zcube.studies.capacity.results import Assumption, FabricCapacity, Found, Recommendation
from zcube.studies.capacity.setups import Setup
from zcube.studies.capacity.tasks import First, OnFabric
from zcube.studies.workers import Workers
from zcube.testbed.io.remarks import remark
from zcube.testbed.statistics.summaries import sample_interval
from zcube.traffic.workloads.serving.service import Service

_Call = tuple[Callable[[Any], Any], Any]
_Key = tuple[str, Any]  # the kind of a task, and what it is for


class Findings(NamedTuple):
    seeds: list[int]  # those that were used
    fabrics: dict[str, FabricCapacity]
    assumptions: list[Assumption]
    recommendation: Recommendation


@dataclass(frozen=True)
class Study:
    setup: Setup
    service: Service
    equipment: Mapping[str, Equipment]  # by label
    economics: Economics
    seeds: Sequence[int]
    find_split: bool
    confirm_on: str | None

    def run(self, workers: Workers, progress: Progress) -> Findings:
        search = tasks.best_split if self.find_split else tasks.first_search
        calls: dict[_Key, _Call] = {("first", label): (search, OnFabric(self.setup, label)) for label in self.equipment}
        firsts: dict[str, First] = {key[1]: first for key, first in _run(calls, "capacity", workers, progress).items()}
        done = _run(self._further_calls(firsts), "seeds, failures and assumptions", workers, progress)
        for (kind, name), cause in list(done.items()):
            if isinstance(cause, str):
                remark(f"The {kind} '{name}' is left out, because it cannot be served: {cause}")
                del done[kind, name]
        by_seed = [{label: first.found for label, first in firsts.items()}]
        seeds = [self.seeds[0], *(seed for seed in self.seeds if ("seed", seed) in done)]
        by_seed += [by_seed[0] | done["seed", seed] for seed in seeds[1:]]
        prices = [self._prices(found) for found in by_seed]
        fabrics = {
            label: self._fabric(label, first, [found[label] for found in by_seed], prices[0][label], done)
            for label, first in firsts.items()
        }
        best = cheapest({label: fabric.usd_per_million_tokens for label, fabric in fabrics.items()})
        assumptions = self._assumptions(by_seed[0], done, best) if best else []
        return Findings(seeds, fabrics, assumptions, recommend(fabrics, prices, assumptions, self.service.slo))

    def _further_calls(self, firsts: Mapping[str, First]) -> dict[_Key, _Call]:
        """For the fabrics that meet the SLO at some load. The longest come first."""
        served = {
            label: OnFabric(
                self._with_split(first),
                label,
                first.found.requests_per_s,
                first.found.bound_per_s,
                self.confirm_on or "fluid",
            )
            for label, first in firsts.items()
            if first.found.requests_per_s
        }
        if not served:
            return {}

        def changed(workload: Mapping[str, object], top: Mapping[str, object]) -> _Call:
            return tasks.search_again, {
                label: task._replace(setup=task.setup.changed(workload, top)) for label, task in served.items()
            }

        calls: dict[_Key, _Call] = {
            ("confirm", label): (tasks.confirm, served[label]) for label in served if self.confirm_on
        }
        for name, keys in workload_changes(self.setup.settings(), self.service).items():
            calls["assumption", name] = changed(keys, {})
        calls |= {("seed", seed): changed({}, {"seed": seed}) for seed in self.seeds[1:]}
        calls |= {("dead leaf", label): (tasks.dead_leaf, task) for label, task in served.items()}
        return calls | {("curve", label): (tasks.latency_curve, task) for label, task in served.items()}

    def _with_split(self, first: First) -> Setup:
        return self.setup.changed(dict(zip(("prefill_servers", "decode_servers"), first.split or (), strict=False)))

    def _prices(self, found: Mapping[str, Found]) -> Prices:
        return {
            label: costs.usd_per_million(self.equipment[label], self.economics, found[label].tokens_per_s)
            for label in found
        }

    def _fabric(
        self, label: str, first: First, by_seed: Sequence[Found], first_price: float | None, done: Mapping[_Key, Any]
    ) -> FabricCapacity:
        bought, rates = self.equipment[label], [found.requests_per_s for found in by_seed]
        tokens_per_s = fmean(found.tokens_per_s for found in by_seed)
        price = costs.usd_per_million(bought, self.economics, tokens_per_s)
        rate_interval, token_interval = (
            sample_interval(rates),
            sample_interval([found.tokens_per_s for found in by_seed]),
        )
        price_interval = None
        if price and token_interval and token_interval[0] > 0:
            price_interval = price * tokens_per_s / token_interval[1], price * tokens_per_s / token_interval[0]
        deployment, size = self.service.deployment, self.setup.scenario().cluster.gpus_per_server
        servers = first.split or [-(-len(pool.instances) * pool.layout.tp // size) for pool in deployment.pools]
        return FabricCapacity(
            requests_per_s=fmean(rates),
            requests_per_s_ci95=rate_interval and (max(0.0, rate_interval[0]), rate_interval[1]),
            tokens_per_s_per_gpu=tokens_per_s / first.found.gpus,
            usd_per_million_tokens=price,
            usd_per_million_tokens_ci95=price_interval,
            slo_met=any(rates),
            limit=first.found.limit,
            prefill_servers=servers[0] if deployment.disaggregated else None,
            decode_servers=servers[1] if deployment.disaggregated else None,
            splits=first.splits,
            cost=costs.cost(bought, self.economics),
            by_seed=rates,
            first_seed_usd_per_million_tokens=first_price,
            points=sorted(first.found.points + done.get(("curve", label), []), key=lambda point: point.requests_per_s),
            dead_leaf=done.get(("dead leaf", label)),
            confirmed=done.get(("confirm", label)),
        )

    def _assumptions(self, first_seed: Mapping[str, Found], done: Mapping[_Key, Any], best: str) -> list[Assumption]:
        rows = [
            assumption(name, _rates(found), self._prices(found), best)
            for (kind, name), found in done.items()
            if kind == "assumption"
        ]
        for name, reprice in repricings().items():
            prices = {
                label: costs.usd_per_million(*reprice(self.equipment[label], self.economics), found.tokens_per_s)
                for label, found in first_seed.items()
            }
            rows.append(assumption(name, _rates(first_seed), prices, best))
        return rows


def _rates(found: Mapping[str, Found]) -> dict[str, float]:
    return {label: one.requests_per_s for label, one in found.items()}


def _run(calls: Mapping[_Key, _Call], title: str, workers: Workers, progress: Progress) -> dict[_Key, Any]:
    """The results come in the order of the calls."""
    done = {}
    if calls:
        progress.begin(title, len(calls), "search")
        try:
            for key, result in workers.each(_call, calls.items()):
                done[key] = result
                progress.advance(len(done))
        finally:
            progress.end()
    return {key: done[key] for key in calls}


def _call(call: _Call) -> Any:
    function, argument = call
    return function(argument)
