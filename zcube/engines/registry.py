"""The engines by name. A new one needs a line here, with its name in lower case."""

from collections.abc import Callable, Iterable, Mapping
from pkgutil import resolve_name

from zcube.engines.emulated.engine import EmulatedEngine
from zcube.engines.engine import Engine
from zcube.results.summary import Abilities
from zcube.testbed.emulation.machine import check_privileges
from zcube.testbed.errors import InputError, MachineError, fluid_could_do_it, located, suggest
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.job import Job

_LOCATIONS = {
    "ovs": "zcube.engines.ovs:OvsEngine",
    "linux": "zcube.engines.linux:LinuxEngine",
    "fluid": "zcube.engines.fluid:FluidEngine",
    "roce": "zcube.engines.roce:RoceEngine",
}

ENGINES: dict[str, Engine] = {name: resolve_name(location)(name) for name, location in _LOCATIONS.items()}


def find_engine(name: str) -> Engine:
    if name.lower() not in ENGINES:
        raise InputError(f"unknown engine '{name}'; {suggest(name, ENGINES)}")
    return ENGINES[name.lower()]


def find_emulated_engine(name: str) -> EmulatedEngine:
    """For commands that work only with real packets."""
    engine = find_engine(name)
    if not isinstance(engine, EmulatedEngine):
        choices = " or ".join(engines_that(lambda abilities: abilities.real_packets))
        raise InputError(f"the {engine.name} engine sends no real packets; choose {choices}")
    return engine


def engines_that(test: Callable[[Abilities], bool]) -> list[str]:
    """The names of the engines whose abilities pass the test."""
    return [name for name, engine in ENGINES.items() if test(engine.abilities)]


def check_size(engine: Engine, fabric: Fabric) -> None:
    """Refuse a fabric that is too large for the engine. If one with real packets can take it, name that one."""
    if not engine.abilities.fits(fabric.gpus):
        larger = engines_that(lambda abilities: abilities.fits(fabric.gpus) and abilities.real_packets)
        raise MachineError(
            f"the {engine.name} engine takes at most {engine.abilities.max_gpus:,} GPUs, not {fabric.gpus:,}; "
            + (f"use --engine {larger[0]}" if larger else "use fewer")
        )


def adapt_jobs(engine: Engine, jobs: Mapping[str, Mapping[str, Job]]) -> dict[str, dict[str, Job]]:
    """The jobs, by case and label, as the engine will run them."""
    adapted: dict[str, dict[str, Job]] = {case: {} for case in jobs}
    for case, compared in jobs.items():
        for label, job in compared.items():
            with located(f"fabrics.{label}"):
                adapted[case][label] = engine.adapt(job)
    return adapted


def check_jobs(engine: Engine, jobs: Iterable[Job]) -> None:
    """Raise unless the engine can run all the jobs on this machine."""
    for job in jobs:
        with fluid_could_do_it(not job.program_gpus):
            check_size(engine, job.fabric)
            if engine.abilities.needs_root:
                check_privileges()
            engine.check(job)
