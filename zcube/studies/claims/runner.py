"""Runs every claim's test, and writes claims.json, claims.md and claims.html."""

from datetime import datetime
from pathlib import Path
from typing import Any

from zcube.engines.registry import find_emulated_engine
from zcube.progress import Progress
from zcube.results import provenance
from zcube.studies.claims.assumptions import SHIPPED, read_assumptions
from zcube.studies.claims.collectives import collective_claims
from zcube.studies.claims.cost import cost_claims
from zcube.studies.claims.serving import serving_claims
from zcube.studies.claims.serving_runs import ServingRuns
from zcube.studies.claims.serving_study import ServingStudy
from zcube.studies.claims.structure import structure_claims
from zcube.studies.claims.switchless import switchless_claims, switchless_study
from zcube.studies.workers import local_workers
from zcube.testbed.errors import InputError, MachineError, located
from zcube.testbed.io.output import check_destination, make_directory, write_json

FORMAT = 1


def run_claims(
    assumptions: Path | None, out: Path | None, overwrite: bool, packets: str | None, jobs: int, progress: Progress
) -> dict[str, Any]:
    source = assumptions or SHIPPED
    assumed = read_assumptions(source)
    folder = out or Path("results", f"claims-{datetime.now():%Y%m%d-%H%M%S}")
    check_destination(folder, "claims.json", overwrite)
    engine = find_emulated_engine(packets) if packets else None
    with located(str(source)):
        study = ServingStudy(assumed, engine)
    try:
        make_directory(folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give --out a folder that can be written") from error
    with local_workers(jobs) as workers, located(str(source)):
        progress.note("Testing the claims about structure, cost, collectives and switchless fabrics.")
        other_claims = structure_claims() + cost_claims(assumed.enough) + collective_claims(assumed)
        switchless = switchless_study(assumed, workers)
        other_claims += switchless_claims(switchless, assumed.enough)
        serving = study.run(ServingRuns(workers, progress), progress)
    summary = {
        "format": FORMAT,
        "folder": str(folder),
        "machine": provenance.machine(),
        "versions": provenance.versions() | (engine.versions() if engine else {}),
        "own_assumptions": assumptions is not None,
        "assumptions": assumed.model_dump(),
        "claims": [claim._asdict() for claim in serving_claims(serving, assumed) + other_claims],
        "serving": serving,
        "switchless": switchless.as_dict(),
    }
    from zcube.studies.claims.page import write_claims_pages  # matplotlib is slow to load

    try:
        stored = write_json(folder / "claims.json", summary)
        write_claims_pages(folder, stored)
    except OSError as error:
        raise MachineError(f"{error.filename or folder}: {error.strerror}") from error
    return stored
