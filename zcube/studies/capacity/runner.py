"""Checks a scenario, runs its capacity study, and writes capacity.json, capacity.html and scenario.yaml."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from zcube.engines.registry import engines_that, find_engine
from zcube.planning.design.prices import SHIPPED, Prices
from zcube.planning.design.site import Site
from zcube.progress import Progress
from zcube.results import provenance
from zcube.runner.archive import make_archive
from zcube.scenarios.economics import Economics
from zcube.scenarios.schema import Scenario
from zcube.studies.capacity import costs
from zcube.studies.capacity.results import FORMAT, Capacity
from zcube.studies.capacity.setups import make_setup, serving_of
from zcube.studies.capacity.study import Study
from zcube.studies.workers import local_workers
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.output import folder_name, shown_folder, write_json
from zcube.testbed.io.output_folder import output_folder
from zcube.testbed.io.remarks import remarks_so_far
from zcube.testbed.io.yamlfile import read_settings
from zcube.traffic.workloads.serving.deployment_settings import USUAL_GPU

MOST_SEEDS = 100
_FILES = ("capacity.json", "capacity.html", "scenario.yaml")
_LOAD_NOTES = ("requests arrive a second", "times its own speed")  # these describe a load, and the search has its own


class CapacityOptions(NamedTuple):
    seeds: int = 3
    split: bool = False
    confirm: str | None = None  # an engine
    prices: Path | None = None
    site: Path | None = None
    jobs: int = 1


def run_capacity(
    scenario: Scenario,
    source: Path | None,
    out: Path | None,
    overwrite: bool,
    options: CapacityOptions,
    progress: Progress,
) -> Capacity:
    study, notes = _prepare(scenario, options)
    path = out or Path("results", f"{folder_name(scenario.name)}-capacity-{datetime.now():%Y%m%d-%H%M%S}")
    archive = make_archive(scenario, {}, path, source, marker="capacity.json")
    for file in filter(None, (options.prices, options.site)):
        archive.add_input(file.absolute(), path)
    with output_folder(path, "capacity.json", archive.files_to_protect(path), numbered=not out) as folder:
        if folder.holds_earlier_output(overwrite):
            folder.replaces([*_FILES, *archive.earlier_copies])
        with local_workers(options.jobs) as workers:
            findings = study.run(workers, progress)
        capacity = Capacity(
            format=FORMAT,
            scenario=scenario.name,
            folder=shown_folder(folder.path),
            engine="fluid",
            machine=provenance.machine(),
            versions=provenance.versions(),
            gpus=scenario.cluster.gpus,
            model=study.setup.settings().model,
            slo=study.service.slo,
            economics=study.economics.model_dump(),
            compute=study.service.compute,
            notes=notes,
            **findings._asdict(),
            remarks=remarks_so_far(),
            inputs=archive.inputs,
            plugins=archive.plugins,
        )
        capacity = Capacity.model_validate(archive.without_paths(capacity.as_dict()))
        from zcube.studies.capacity.page import write_capacity_page  # matplotlib is slow to load

        write_json(folder.draft / "capacity.json", capacity.as_dict())
        archive.write(folder.draft)
        write_capacity_page(folder.draft / "capacity.html", capacity)
        folder.publish()
    return capacity.model_copy(update={"folder": str(folder.path)})


def _prepare(scenario: Scenario, options: CapacityOptions) -> tuple[Study, list[str]]:
    """Everything that can be wrong with the input shows here, before any search."""
    if not 1 <= options.seeds <= MOST_SEEDS:
        raise InputError(f"seeds must be from 1 to {MOST_SEEDS}, not {options.seeds}")
    engine = find_engine(options.confirm or "fluid")
    if not engine.abilities.bulk_traffic:
        models = " or ".join(engines_that(lambda abilities: abilities.bulk_traffic))
        raise InputError(f"a capacity takes too many requests for the {engine.name} engine; choose {models}")
    prices = read_settings(Prices, options.prices or SHIPPED, "a price file")
    site = read_settings(Site, options.site, "a site file") if options.site else Site()
    setup = make_setup(scenario)
    settings = setup.settings()
    if options.split and (not settings.disaggregated or settings.prefill.workers or settings.decode.workers):
        raise InputError("--split moves servers between two pools; leave out disaggregated: false, and `workers`")
    compute, equipment = settings.compute(USUAL_GPU), {}
    for label in scenario.fabrics:
        job = setup.job(label)
        with located(f"fabrics.{label}"):
            engine.adapt(job)
            equipment[label] = costs.equipment(job.fabric, compute, site, prices)
    named, service = serving_of(job)
    economics = costs.filled_in(scenario.economics or Economics(), compute, site)
    seeds = range(scenario.seed, scenario.seed + options.seeds)
    study = Study(
        setup, service, equipment, economics, seeds, options.split, engine.name if engine.abilities.queues else None
    )
    return study, [note for note in named.notes if not any(words in note for words in _LOAD_NOTES)]
