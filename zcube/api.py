"""The commands as functions. Each returns what its command prints with `--json`.

docs/python.md explains the arguments that several functions share, such as `scenario`, `out` and `settings`.
The functions import what they need when called, so that `import zcube` and `zcube --help` stay quick.
"""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, cast

from zcube.controllers.policies.choices.views import PolicyFunction
from zcube.testbed.errors import InputError, advising_fluid
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.plugins.trust import trusting

if TYPE_CHECKING:
    from zcube.results.frames import Results

_P = ParamSpec("_P")
_File = str | os.PathLike[str]
_Files = _File | Sequence[_File]
_Scenario = _File | Mapping[str, Any]
_Policy = str | PolicyFunction


def _command(function: Callable[_P, dict[str, Any]]) -> Callable[_P, dict[str, Any]]:
    """Run a function with its `plugins`, and give its result the key `remarks`: what was ignored or assumed."""

    @functools.wraps(function)
    def as_command(*args: _P.args, **kwargs: _P.kwargs) -> dict[str, Any]:
        from zcube.testbed.plugins.registry import using_plugins

        with collected_remarks() as remarks, using_plugins(cast(_Files, kwargs.get("plugins", ()))):
            result = function(*args, **kwargs)
        return result if "remarks" in result else result | {"remarks": remarks}

    return as_command


@_command
def fabric(spec: str, *, plugins: _Files = ()) -> dict[str, Any]:
    """Describe the fabric that `spec` names, such as `zcube,gpus=32,per_switch=8`.

    The result has the numbers of `gpus`, `switches` and `links`, the `oversubscription`, and the lengths of the paths.
    """
    from zcube.planning.fabric_facts import fabric_facts
    from zcube.testbed.fabrics import build_fabric

    return fabric_facts(build_fabric(spec))


@_command
def route(
    spec: str,
    src: int | str,
    dst: int | str,
    *,
    policy: str | None = None,
    down: Sequence[str] = (),
    plugins: _Files = (),
) -> dict[str, Any]:
    """List the paths from the GPU `src` to the GPU `dst`. Give a GPU as `3` or `"g3"`.

    `policy` names a routing policy to use in place of the fabric's default. `down` lists the switches (`leaf1`),
    ports (`g0-eth1`) and links (`leaf1-leaf2`) that are out of service.

    In the result, `paths` has the nodes of each path, and `links` has its ports and rates. There are no paths if the
    GPUs are cut off from each other, or if they share a server and use NVLink.
    """
    from zcube.controllers.policies.registry import make_policy
    from zcube.testbed.fabrics import build_fabric
    from zcube.testbed.model.events import cables_named
    from zcube.testbed.model.fabric import parse_gpu, peer

    built = build_fabric(spec)
    source, destination = parse_gpu(src, built.gpus), parse_gpu(dst, built.gpus)
    if source == destination:
        raise InputError(f"g{source} is both ends of the route; give two different GPUs")
    router = make_policy(built, policy).without(
        frozenset().union(*(cables_named(built, name) for name in _as_list(down)))
    )
    nvlink = built.same_server(source, destination)
    routes = [] if nvlink else list({path.ports: path for path in router.candidates(source, destination)}.values())
    sender = built.sender(source, destination) or 0
    relayed = bool(routes) and sender != source

    def link(port: int) -> dict[str, Any]:
        (near, near_port), (far, far_port) = built.shown_end(port), built.shown_end(peer(port))
        return {
            "from": built.names[near],
            "from_port": near_port,
            "to": built.names[far],
            "to_port": far_port,
            "rate_bps": built.ports[port].rate_bps,
        }

    return {
        "src": built.names[source],
        "dst": built.names[destination],
        "policy": router.name,
        "nvlink": nvlink,
        "relay": built.names[sender] if relayed else None,
        "paths": [[built.names[source], *path.nodes(built)] if relayed else path.nodes(built) for path in routes],
        "links": [[link(port) for port in path.ports if port >= built.cabled_ports.start] for path in routes],
    }


@_command
@advising_fluid()
def run(
    scenario: _Scenario,
    *,
    out: _File,
    engine: str | None = None,
    fabrics: Sequence[str] = (),
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
    policy: _Policy | Mapping[str, _Policy] | None = None,
    trust: bool = False,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Run a scenario on each of its fabrics, and write the results to the folder `out`.

    The result is the contents of `summary.json`. Its key `fabrics` has the measurements of each fabric, by label.
    """
    from zcube.progress import Progress
    from zcube.runner.experiment import run_scenario
    from zcube.runner.loading import load_runnable
    from zcube.scenarios.loader import source_file
    from zcube.scenarios.overrides import resolve_policies, with_policies

    loaded = load_runnable(_source(scenario), settings, engine=engine, seed=seed, labels=_as_list(fabrics))
    loaded, functions = with_policies(loaded, resolve_policies(policy))
    with trusting(trust):
        finished = run_scenario(loaded, source_file(_source(scenario)), Path(out), overwrite, Progress(), functions)
    return finished.summary.as_dict()


@_command
def inspect(file: _File, *, columns: Mapping[str, str] | None = None, plugins: _Files = ()) -> dict[str, Any]:
    """Show how the testbed reads `file`: a trace, a model's config or name, a flow list, a topology or a scenario.

    `columns` is for a trace. It names the columns for `time`, `date`, `input_tokens` and `output_tokens`, and can give
    `time_unit`, `block_tokens` and `turns`. In the result, `kind` is the kind of file, and decides the other keys.
    """
    from zcube.interchange.inspection import inspect_file
    from zcube.testbed.io import settings
    from zcube.traffic.traces.layout import TraceColumns

    return inspect_file(os.fspath(file), settings.validate(TraceColumns, columns or {}))


@_command
@advising_fluid()
def sweep(
    scenario: _Scenario,
    vary: Mapping[str, Sequence[object]],
    *,
    out: _File,
    seeds: int | Sequence[int] = 3,
    engine: str | None = None,
    fabrics: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    metrics: Sequence[str] = (),
    policy: _Policy | Mapping[str, _Policy] | None = None,
    baseline: str | None = None,
    scheduler: str | None = None,
    jobs: int = 1,
    trust: bool = False,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Run a scenario for every combination of settings and seeds. Runs that are already in `out` are not repeated.

    - `vary` maps each setting to its values: `{"workload.load": [0.3, 0.6]}`.
    - `seeds` is a number of seeds, or a list of seeds.
    - `metrics` lists the columns of `sweep.csv` to plot. By default the workload chooses them.
    - `baseline` is the label, or the `KEY=VALUE`, that ratios are relative to. The default is the first fabric.

    The result has the `curves`, their `ratios` to the baseline, the paths of the `figures`, and any `failures`.
    """
    from zcube.progress import Progress
    from zcube.scenarios.overrides import resolve_policies
    from zcube.studies.sweeps.points import make_points
    from zcube.studies.sweeps.runner import SweepOptions, run_sweep

    points = make_points(
        _source(scenario), vary, seeds, settings or {}, engine, _as_list(fabrics), resolve_policies(policy)
    )
    with trusting(trust):
        return run_sweep(points, Path(out), SweepOptions(_as_list(metrics), baseline, scheduler, jobs), Progress())


@_command
def search(
    scenarios: _Scenario | Sequence[_Scenario],
    *,
    out: _File,
    switch: str,
    gpus: int | None = None,
    topologies: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    candidates: int = 120,
    finalists: int = 6,
    seeds: int = 3,
    prices: _File | None = None,
    site: _File | None = None,
    scheduler: str | None = None,
    jobs: int = 1,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Find the topologies on the Pareto front of cost, time and the worst single failure, for one or more `scenarios`.

    - `switch` is the capacity of the switch that every design is built from, such as `"12.8T"`.
    - `gpus` replaces the scenarios' number of GPUs.
    - `topologies` names the topologies to search. By default all are searched.
    - `candidates` is the largest number of designs to try on `fluid`. The best `finalists` then run on `roce`.
    - `seeds` is the number of seeds that a design's time is averaged over.

    The result is the contents of `search.json`, with the `finding` and all the `designs`.
    """
    from zcube.progress import Progress
    from zcube.studies.search.runner import load_search, run_search

    listed = [scenarios] if isinstance(scenarios, str | os.PathLike | Mapping) else scenarios
    given: dict[str, object] = {"switch": switch, "topologies": _as_list(topologies), "prices": prices, "site": site}
    given |= {"candidates": candidates, "finalists": finalists, "seeds": seeds}
    loaded, options = load_search(list(map(_source, listed)), settings or {}, gpus, given)
    return run_search(loaded, options, Path(out), scheduler, jobs, Progress()).as_dict()


def load(folder: _File) -> "Results":
    """Open the `folder` of a run or a sweep. The result has its summary, and its tables as pandas DataFrames."""
    from zcube.results.frames import Results

    return Results(Path(folder).expanduser())


@_command
def compare(*folders: _File) -> dict[str, Any]:
    """Compare the runs in two or more results `folders`. The first run is the baseline.

    The result has the `settings` that differ, and the `differences` in mean times, with their confidence intervals.
    """
    from zcube.studies.comparison.runner import compare_runs

    return compare_runs([Path(folder).expanduser() for folder in folders])


@_command
def rerun(folder: _File, *, out: _File, trust: bool = False, overwrite: bool = False, jobs: int = 1) -> dict[str, Any]:
    """Repeat the run, sweep or search that is stored in `folder`, and compare the new numbers with the stored ones.

    Here `trust` also allows the Python code in the folder's `plugins/` to run. In the result, `same` says whether the
    numbers are equal, and `differences` lists unequal ones. `same` is None if no numbers of a model were compared.
    """
    from zcube.progress import Progress
    from zcube.studies import rerun

    return rerun.rerun(Path(folder).expanduser(), Path(out), overwrite, trust, jobs, Progress())


@_command
def capacity(
    scenario: _Scenario,
    *,
    out: _File,
    fabrics: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    seed: int | None = None,
    seeds: int = 3,
    split: bool = False,
    confirm: str | None = None,
    prices: _File | None = None,
    site: _File | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Find the highest load that each fabric serves within the SLO (the latency targets), and the price of a token.

    - `seeds` is the number of seeds that give the confidence intervals. `seed` is the first of them.
    - `split` also searches for the best division of the GPUs between prefill and decode.
    - `confirm="roce"` repeats the chosen points on that engine.

    The result is the contents of `capacity.json`, with the `recommendation` and the figures of all the `fabrics`.
    """
    from zcube.progress import Progress
    from zcube.scenarios.loader import load_scenario, source_file
    from zcube.studies.capacity.runner import CapacityOptions, run_capacity

    loaded = load_scenario(_source(scenario), settings, seed=seed, labels=_as_list(fabrics))
    options = CapacityOptions(seeds, split, confirm, _path(prices), _path(site), jobs)
    return run_capacity(loaded, source_file(_source(scenario)), Path(out), overwrite, options, Progress()).as_dict()


@_command
def validate(
    file: _File, *, settings: Mapping[str, object] | None = None, jobs: int = 1, plugins: _Files = ()
) -> dict[str, Any]:
    """Predict each row of `file`, a table of serving benchmarks. `settings` changes the scenario of every row.

    In the result, `rows` has each prediction beside its measurement, and `errors` summarises the relative errors.
    """
    from zcube.progress import Progress
    from zcube.studies.validation.runner import run_validation

    return run_validation(Path(file).expanduser(), settings or {}, jobs, Progress())


@_command
def claims(
    *,
    out: _File,
    packets: str | None = None,
    assumptions: _File | None = None,
    overwrite: bool = False,
    jobs: int = 1,
    long: bool = False,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Test the published claims about ZCube. This takes some minutes.

    - `packets`, `"ovs"` or `"linux"`, is an engine that repeats the 32-GPU experiment with real packets.
    - `assumptions` is a file of your own in the form of `zcube/studies/claims/assumptions.yaml`.
    - `long` adds the runs on `roce` at full size, and larger sets of conditions.

    The result is the contents of `claims.json`. Its key `claims` has each claim beside the testbed's result.
    """
    from zcube.progress import Progress
    from zcube.studies.claims.runner import run_claims

    return run_claims(_path(assumptions), Path(out), overwrite, packets, jobs, long, Progress())


@_command
def plan(
    spec: str,
    *,
    out: _File | None,
    prices: _File | None = None,
    site: _File | None = None,
    settings: Mapping[str, object] | None = None,
    prefix: str | None = None,
    against: str | None = None,
    migrate_from: _File | None = None,
    stages: int = 4,
    overwrite: bool = False,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Plan the cost, racks, cables, addresses and configs of a fabric. With `out=None`, it goes under `plans/`.

    - `settings` changes settings of the site: `{"rack_kw": 60}`.
    - `prefix` is the network for all addresses. The default is the old plan's network, or else 10.0.0.0/8.
    - `against` is the spec of a fabric to compare the cost with.
    - `migrate_from` is the spec or the plan folder of a fabric to replace, in as many `stages` as you give.

    The result is the contents of `plan.json`, with the totals in `cost_usd` and the items in `bill`.
    """
    from zcube.planning.planner import PlanOptions, make_plan

    old = os.fspath(migrate_from) if migrate_from else None
    options = PlanOptions(_path(prices), _path(site), settings or {}, prefix, against, old, stages)
    return make_plan(spec, _path(out), overwrite, options)


@_command
def prove(plan: _File, *, plugins: _Files = ()) -> dict[str, Any]:
    """Boot the configs in the folder `plan` with FRR, and trace the paths between every pair of GPUs.

    This function needs root, and runs the plan's scripts as root. Give it only a plan that you trust.
    The result has the numbers of `pairs`, `paths` and `paths_checked`, and a list of `faults`.
    """
    from zcube.planning import proof

    return proof.prove(Path(plan))


@_command
def verify(
    plan: _File,
    observed: _File | None = None,
    *,
    aliases: _File | None = None,
    live: bool = False,
    miswire: int = 0,
    seed: int = 1,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Compare the cabling with the plan in the folder `plan`. Give either `observed` or `live`.

    - `observed` is a folder of LLDP dumps, a cable list, or the output of `ibnetdiscover`.
    - `aliases` is a CSV file that maps the names in `observed` to the plan's names.
    - `live` checks an emulated fabric, which is built with `miswire` random mistakes. `seed` chooses the mistakes.

    The result has the number of `confirmed` cables, and a list of `faults`, each with its `fix`.
    """
    from zcube.planning.cabling.check import check_dumps, check_live
    from zcube.planning.folder import read_fabric
    from zcube.testbed.io import settings
    from zcube.testbed.model.miswiring import Mistake

    if bool(observed) == live or (miswire and not live) or (aliases and live):
        raise InputError("give either a folder of dumps, with any --aliases, or --live, with any --miswire")
    if observed:
        return check_dumps(Path(plan), Path(observed), _path(aliases))
    return check_live(
        read_fabric(Path(plan)), [settings.validate(Mistake, {"random": miswire})] if miswire else [], seed
    )


@_command
def export(
    source: _File,
    format: str,
    *,
    out: _File | None = None,
    fabric: str | None = None,
    case: str | None = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
    plugins: _Files = (),
) -> dict[str, Any]:
    """Write a fabric or a workload in the format of another tool. `source` is a spec or a scenario.

    - `format` is `simai`, `hpcc`, `containerlab`, `ptm`, `graphml` or `cables` for a fabric, and `hpcc-flows` or
      `htsim` for a workload.
    - `fabric` and `case` choose one of a scenario's fabrics and one of its cases. The default is the first of each.
    - `out` is the file to write. Without `out`, the result has the file's contents under `text`.

    The result's `notes` give the settings that the other tool needs, and say what the format cannot express.
    """
    from zcube.interchange import export

    return export.export(os.fspath(source), format, _path(out), overwrite, fabric, case, settings or {})


def _source(scenario: _Scenario) -> str | Mapping[str, Any]:
    return scenario if isinstance(scenario, Mapping) else os.fspath(scenario)


def _path(given: _File | None) -> Path | None:
    return Path(given) if given else None


def _as_list(names: Sequence[str]) -> Sequence[str]:
    """Accept a single name where a list of names is expected."""
    return [names] if isinstance(names, str) else names
