"""search.json, as types. docs/search.md describes each key."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from zcube.results.contents import StoredInput, StoredPlugin
from zcube.testbed.errors import InputError
from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.settings import Count, Natural, Rate, Settings

FORMAT = 1


class SearchOptions(Settings):
    switch: Rate
    topologies: tuple[str, ...]
    candidates: Annotated[Count, Field(le=10_000)]
    finalists: Annotated[Natural, Field(le=100)]
    seeds: Annotated[Count, Field(le=100)]
    prices: Path | None = None
    site: Path | None = None


class Failure(ResultModel):
    """What the loss of one switch did, for the whole run."""

    switch: str
    gpus_cut_off: int
    lost_share: float  # of the transfers, as a mean over the scenarios
    time_s: float | None  # None if transfers were lost


class Confirmation(ResultModel):
    """A finalist on the roce engine, with the first seed."""

    time_s: float | None
    change: float | None  # from the fluid engine's time with that seed
    on_front: bool = False  # among the finalists, by these times
    why_not: str | None = None  # if it has no time
    folders: list[str]


class DesignResult(ResultModel):
    spec: str
    type: str
    switches: int
    usd: float
    time_s: float
    times_s: list[float]  # by scenario
    worst_failure: Failure
    switches_tried: int
    on_front: bool = False
    beaten_by: str | None = None  # a design on the front that is no worse in anything
    roce: Confirmation | None = None


class Search(ResultModel):
    format: int
    status: str
    folder: str
    scenarios: list[str]
    scenario_files: list[str]
    gpus: int
    options: SearchOptions
    versions: dict[str, str]
    finding: str
    zcube_on_front: bool | None  # None if no ZCube was tried
    exhausted: bool  # whether it stopped because it found no new design
    designs: list[DesignResult]  # by cost
    failures: list[dict[str, Any]]
    warnings: list[str]
    remarks: list[str]
    inputs: list[StoredInput]
    plugins: list[StoredPlugin]
    figures: list[str] = Field(default_factory=list)

    @property
    def front(self) -> list[DesignResult]:
        return [design for design in self.designs if design.on_front]


def read_search(folder: Path) -> Search:
    try:
        search = Search.model_validate_json((folder / "search.json").read_bytes())
    except ValidationError as error:
        raise InputError(f"{folder}: this search is unfinished or damaged; run its command again") from error
    if search.format != FORMAT:
        raise InputError(f"{folder}: this release reads format {FORMAT}, not {search.format}; upgrade zcube-testbed")
    return search
