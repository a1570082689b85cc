"""The commands as functions. Each returns what its command prints with `--json`.

`plugins` is what `--plugin` would be given. A scenario is a file, a built-in name, or a dict of what a file would hold.
They import what they need when called, so that `import zcube` and `zcube --help` stay quick.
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
    """Return the size and shape of a fabric such as `zcube,gpus=32,per_switch=8`."""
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
    """Return a policy's paths between two GPUs, with the switches, ports and links in `down` out of service.

    There are no paths if the GPUs are cut off from each other, or share a server and use NVLink.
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
    """Run a scenario, write its results to `out`, and return the summary.

    `settings` holds what `--set` would: `{"workload.load": 0.8}`. `policy` is a name or a function, for
    every fabric, or a mapping from labels to those. `trust` lets a workload of type `program` run its command.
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
    """Return how the testbed reads a trace, a model's config or name, a flow list, a fabric's file or a scenario.

    `columns` may name a trace's `time`, `date`, `input_tokens` and `output_tokens`, and give its `time_unit`,
    `block_tokens` and `turns`.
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
    """Run a scenario for every combination of the values in `vary`, with each seed.

    Points that `out` already holds are not run again.
    With `jobs` above 1 it starts processes, so a script must call it under `if __name__ == "__main__"`.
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
    """Find the Pareto front of cost, time and the worst single failure. Returns what search.json holds.

    `scheduler` and `jobs` work as they do in `sweep`.
    """
    from zcube.progress import Progress
    from zcube.studies.search.runner import load_search, run_search

    listed = [scenarios] if isinstance(scenarios, str | os.PathLike | Mapping) else scenarios
    given: dict[str, object] = {"switch": switch, "topologies": _as_list(topologies), "prices": prices, "site": site}
    given |= {"candidates": candidates, "finalists": finalists, "seeds": seeds}
    loaded, options = load_search(list(map(_source, listed)), settings or {}, gpus, given)
    return run_search(loaded, options, Path(out), scheduler, jobs, Progress()).as_dict()


def load(folder: _File) -> "Results":
    """Open the results of a run or a sweep: `.summary`, and tables such as `.transfers` and `.ports` as DataFrames."""
    from zcube.results.frames import Results

    return Results(Path(folder).expanduser())


@_command
def compare(*folders: _File) -> dict[str, Any]:
    """Set runs beside the first: the settings that differ, and the change in mean times with its interval."""
    from zcube.studies.comparison.runner import compare_runs

    return compare_runs([Path(folder).expanduser() for folder in folders])


@_command
def rerun(folder: _File, *, out: _File, trust: bool = False, overwrite: bool = False, jobs: int = 1) -> dict[str, Any]:
    """Run a stored run, sweep or search again, and say whether its numbers are the `same`.

    `trust` allows the Python code in the folder's plugins/ to be run.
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
    """Find each fabric's highest load within the SLO and its price of a token. Returns what capacity.json holds.

    `confirm` names an engine that repeats the chosen points. `jobs` works as it does in `sweep`.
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
    """Predict each row of a table of serving benchmarks, and return the predictions and their errors.

    `settings` changes every row's scenario: `{"workload.corrections": False}`. `jobs` works as it does in `sweep`.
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
    """Test the published claims, write the results to `out`, and return what claims.json holds.

    `packets` names an engine that repeats the 32-GPU experiment with real packets. `jobs` works as it does in `sweep`.
    `long` adds the runs on roce at full size, and larger sets of conditions.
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
    """Write a plan folder, and return its plan.json. `settings` overrides keys of the site: `{"rack_kw": 60}`."""
    from zcube.planning.planner import PlanOptions, make_plan

    old = os.fspath(migrate_from) if migrate_from else None
    options = PlanOptions(_path(prices), _path(site), settings or {}, prefix, against, old, stages)
    return make_plan(spec, _path(out), overwrite, options)


@_command
def prove(plan: _File, *, plugins: _Files = ()) -> dict[str, Any]:
    """Boot a plan folder's configs with FRR, and trace every pair's paths. It runs the plan's scripts, as root."""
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
    """Find a plan's cabling faults.

    They are found in the LLDP dumps in `observed` or, with `live`, on an emulated fabric that is built with
    `miswire` random mistakes.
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
    """Export the fabric of a spec or scenario, or a scenario's workload, in another tool's format.

    The text is written to `out`. Without `out`, it is returned under the key `text`.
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
