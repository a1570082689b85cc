"""Checks a search's input, runs it, and writes its folder. Finished runs are kept there, so it can resume."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from zcube.planning.design.prices import SHIPPED, Prices
from zcube.planning.design.site import Site
from zcube.progress import Progress
from zcube.results import provenance
from zcube.runner.archive import Archive
from zcube.runner.fingerprint import digest_of, fingerprint
from zcube.scenarios.loader import Source, load_scenario
from zcube.scenarios.schema import Scenario
from zcube.studies.search.front import choose_finalists, finding, with_front
from zcube.studies.search.page import write_search_pages
from zcube.studies.search.results import FORMAT, DesignResult, Search, SearchOptions
from zcube.studies.search.space import Design, Space, search_space
from zcube.studies.search.trials import Trials, severity
from zcube.studies.sweeps.store import PointStore, workers_for
from zcube.testbed.errors import InputError, MachineError, located
from zcube.testbed.fabrics import SHAPES
from zcube.testbed.fabrics.shape import SearchSpace
from zcube.testbed.io.output import folder_name, shown_folder, write_json
from zcube.testbed.io.output_folder import OutputFolder, output_folder
from zcube.testbed.io.remarks import collected_remarks, remark, remarks_so_far
from zcube.testbed.io.settings import validate
from zcube.testbed.io.wording import counted
from zcube.testbed.io.yamlfile import read_settings

MOST_SCENARIOS = 16

_FILES = ("search.json", "search.csv", "search.html", *(f"scenario-{n}.yaml" for n in range(1, MOST_SCENARIOS + 1)))
_WORST = 1e12  # each objective of a design that could not be run


def load_search(
    sources: Sequence[Source], settings: Mapping[str, object], gpus: int | None, given: Mapping[str, Any]
) -> tuple[list[Scenario], SearchOptions]:
    """`given` holds the options. Each scenario gets a fabric of each topology, in place of its own."""
    if not 1 <= len(sources) <= MOST_SCENARIOS:
        raise InputError(f"give 1 to {MOST_SCENARIOS} scenarios, not {len(sources)}")
    if ignored := [key for key in settings if key.lower().partition(".")[0] in ("fabrics", "engine")]:
        raise InputError(f"a search chooses its own fabrics and engines, so {ignored[0]} cannot be set; leave it out")
    options = validate(SearchOptions, given)
    overrides = {**settings, **({} if gpus is None else {"cluster.gpus": gpus})}
    with collected_remarks(pass_on=False):
        cluster = load_scenario(sources[0], overrides | {"fabrics": {"zcube": "zcube"}}).cluster
    fabrics = {}
    for name in dict.fromkeys(map(SHAPES.known, options.topologies or SHAPES)):
        if (values := search_space(name, cluster, options.switch)) is None:
            if options.topologies:
                raise InputError(f"a {name} is not made of these switches, or has no settings to search; leave it out")
        elif unset := _settings_without_values(name, values):
            why = f"has no value for {unset[0]}; give that a default, or list values under `search`"
            if options.topologies:
                raise InputError(f"the topology {name} {why}")
            remark(f"The topology {name} is left out. It {why}.")
        else:
            fabrics[name] = {"type": name, **{key: values[key][0] for key in values}}
            if not values:
                remark(f"The topology {name} lists no values under `search`, so only its defaults are tried.")
    scenarios = [load_scenario(source, overrides | {"fabrics": fabrics}) for source in sources]
    return scenarios, options.model_copy(update={"topologies": tuple(fabrics)})


def _settings_without_values(topology: str, values: SearchSpace) -> list[str]:
    fields = SHAPES[topology].model_fields
    return [key for key in fields if fields[key].is_required() and key not in ("type", *values)]


def run_search(
    scenarios: Sequence[Scenario],
    options: SearchOptions,
    out: Path | None,
    scheduler: str | None,
    jobs: int,
    progress: Progress,
) -> Search:
    scenarios = [_checked(scenario, scenarios[0]) for scenario in scenarios]
    prices = read_settings(Prices, options.prices or SHIPPED, "a price file")
    site = read_settings(Site, options.site, "a site file") if options.site else Site()
    policies = [scenario.policy for scenario in scenarios if scenario.policy]
    space = Space(options.topologies, scenarios[0].cluster, options.switch, prices, site, policies)
    digest = digest_of([fingerprint(scenario, {}) for scenario in scenarios])[:6]
    path = out or Path("results", f"{folder_name(scenarios[0].name)}-search-{digest}")
    archive, stored_options = _archive(scenarios, options, path)
    with output_folder(path, "search.json", archive.files_to_protect(path)) as folder:
        _replace_earlier(folder, archive)
        progress.note(f"Searching up to {counted(options.candidates, 'design')}, in {path}.")
        with workers_for(scheduler, jobs, progress) as workers, progress.showing_status("Building designs"):
            trials = Trials(scenarios, options.seeds, PointStore(folder, lambda: _mark(folder)), workers, progress)
            exhausted = _explore(scenarios, space, trials, options, progress)
            designs = list(_settle_front(trials, options.finalists, progress).values())
        zcubes = [design.on_front for design in designs if design.type == "zcube"]
        search = Search(
            format=FORMAT,
            status="complete",
            folder=shown_folder(path),
            scenarios=[scenario.name for scenario in scenarios],
            scenario_files=[name for name in archive.copies if name in _FILES],
            gpus=scenarios[0].cluster.gpus,
            options=stored_options,
            versions=provenance.versions() | {"pymoo": provenance.package_version("pymoo")},
            finding=finding(designs),
            zcube_on_front=any(zcubes) if zcubes else None,
            exhausted=exhausted,
            designs=designs,
            failures=[{"spec": spec, "why": why} for spec, why in trials.failed.items()],
            warnings=list(trials.warnings),
            remarks=archive.without_paths(remarks_so_far()),
            inputs=archive.inputs,
            plugins=archive.plugins,
        )
        archive.write(folder.draft)
        search = search.model_copy(update={"figures": write_search_pages(folder.draft, search)})
        write_json(folder.draft / "search.json", search.as_dict())
        folder.publish()
    return search.model_copy(update={"folder": str(path)})


def _checked(scenario: Scenario, first: Scenario) -> Scenario:
    with located(scenario.name):
        for key in ("gpus", "gpus_per_server", "nic"):
            if getattr(scenario.cluster, key) != getattr(first.cluster, key):
                raise InputError(f"its cluster.{key} is not that of {first.name}; give both one, with --set or --gpus")
        if any(workload.background for workload in scenario.named_workloads().values()):
            raise InputError("background streams cannot go round a failed switch; use random-flows in their place")
    if scenario.events or scenario.miswire:
        remark(f"The events and miswiring of {scenario.name} are left out: the search fails each switch itself.")
    return scenario.model_copy(update={"events": None, "miswire": None})


def _archive(scenarios: Sequence[Scenario], options: SearchOptions, path: Path) -> tuple[Archive, SearchOptions]:
    """Returns the options too, with the names that the folder gives their files."""
    archive = Archive.replacing(path / "search.json")
    for number, scenario in enumerate(scenarios, 1):
        archive.copies[f"scenario-{number}.yaml"] = archive.add_scenario(scenario, {}, path).encode()
    files = {key: file for key in ("prices", "site") if (file := getattr(options, key))}
    return archive, options.model_copy(
        update={key: Path(archive.add_input(file.absolute(), path)) for key, file in files.items()}
    )


def _replace_earlier(folder: OutputFolder, archive: Archive) -> None:
    earlier = None
    with suppress(OSError, ValueError):
        earlier = json.loads((folder.path / "search.json").read_bytes())
    if isinstance(earlier, dict) and earlier.get("format") == FORMAT:
        folder.replaces([*_FILES, *archive.earlier_copies])
    elif not folder.is_empty:
        raise InputError(f"{folder.path} holds other files; give --out a new folder, or an earlier search's")


def _mark(folder: OutputFolder) -> None:
    if not (folder.path / "search.json").exists():
        write_json(folder.draft / "search.json", {"format": FORMAT, "status": "running"})
        folder.publish()


def _explore(
    scenarios: Sequence[Scenario], space: Space, trials: Trials, options: SearchOptions, progress: Progress
) -> bool:
    """Returns whether new designs ran out."""
    from zcube.studies.search.explore import explore  # pymoo is slow to load

    tried: list[Design] = []

    def objectives(designs: Sequence[Design]) -> list[tuple[float, ...]]:
        if not tried:
            trials.check(designs[0])
        trials.try_out(designs)
        tried.extend(designs)
        results = trials.results()
        progress.note(f"{len(tried)} of up to {options.candidates} designs tried.")
        return [_objectives(results[design]) if design in results else (_WORST,) * 3 for design in designs]

    exhausted = explore(space, objectives, options.candidates, scenarios[0].seed)
    refusals = {
        name: why for name, why in space.refusals.items() if all(design.settings["type"] != name for design in tried)
    }
    if not tried:
        raise InputError(
            f"no design can be built: {'; '.join(f'{name}: {why}' for name, why in list(refusals.items())[:2])}"
        )
    for name, why in refusals.items():
        remark(f"No {name} was tried. The first that was refused: {why}.")
    if not trials.results():
        raise MachineError(f"no design could be run: {next(iter(trials.failed.values()))}")
    return exhausted


def _objectives(result: DesignResult) -> tuple[float, ...]:
    """The third is in the order of `severity`: a time in seconds is mapped below 1, and a lost share above."""
    lost_share, time_s = severity(result.worst_failure)
    return result.usd, result.time_s, 1 + lost_share if lost_share else time_s / (1 + time_s)


def _settle_front(trials: Trials, finalists: int, progress: Progress) -> dict[Design, DesignResult]:
    """Trying more switches can only make a design worse. So once all on the front have had all tried, it is final."""
    progress.note("Failing every switch of the designs on the front.")
    while trials.try_every_switch(design for design, result in with_front(trials.results()).items() if result.on_front):
        pass
    designs = with_front(trials.results())
    if not (chosen := choose_finalists(designs, finalists)):
        return designs
    progress.note(f"Running {counted(len(chosen), 'finalist')} on roce.")
    confirmed = trials.confirm(chosen, "roce")
    on_roce = with_front(
        {
            design: designs[design].model_copy(update={"time_s": roce.time_s})
            for design, roce in confirmed.items()
            if roce.time_s
        }
    )
    for design, roce in confirmed.items():
        roce = roce.model_copy(update={"on_front": design in on_roce and on_roce[design].on_front})
        designs[design] = designs[design].model_copy(update={"roce": roce})
    return designs
