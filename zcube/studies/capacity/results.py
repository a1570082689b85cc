"""What capacity.json holds."""

from typing import Any

from zcube.results.contents import StoredInput, StoredPlugin
from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.statistics.summaries import Interval
from zcube.traffic.workloads.serving.slo import Slo

FORMAT = 1


class Point(ResultModel):
    """One run at one load. Times are at the SLO's percentile, and None if too many requests failed."""

    requests_per_s: float
    requests: int
    ttft_s: float | None
    tpot_s: float | None
    missed: str | None  # why it does not meet the SLO, in words that follow "because"
    excess: float  # the largest of the two times and of the rise in TTFT, each divided by its limit


class Found(ResultModel):
    """The outcome of one search."""

    requests_per_s: float  # between the highest load that met the SLO and the next that was tried; 0 if none did
    tokens_per_request: float
    bound_per_s: float  # what compute and memory alone would roughly allow
    gpus: int  # that serve
    limit: str  # why more load misses the SLO, or why no load meets it
    points: list[Point]  # by load

    @property
    def tokens_per_s(self) -> float:
        return self.requests_per_s * self.tokens_per_request


class Cost(ResultModel):
    """Of the whole cluster."""

    gpus_usd: float
    nics_usd: float
    network_usd: float  # the planner's bill
    switches: int
    kw: float
    usd_per_hour: float


class DeadLeaf(ResultModel):
    leaf: str
    requests_per_s: float
    change: float
    limit: str


class Confirmation(ResultModel):
    engine: str
    requests_per_s: float
    change: float  # against the fluid engine, with the same seed
    points: list[Point]


class FabricCapacity(ResultModel):
    requests_per_s: float  # the mean over the seeds
    requests_per_s_ci95: Interval | None
    tokens_per_s_per_gpu: float
    usd_per_million_tokens: float | None  # output tokens
    usd_per_million_tokens_ci95: Interval | None
    slo_met: bool
    limit: str
    prefill_servers: int | None
    decode_servers: int | None
    splits: dict[int, float]  # requests a second, for each number of prefill servers that was tried
    cost: Cost
    by_seed: list[float]
    first_seed_usd_per_million_tokens: float | None  # what the changed assumptions are to be compared with
    points: list[Point]  # of the first seed
    dead_leaf: DeadLeaf | None
    confirmed: Confirmation | None


class Margin(ResultModel):
    """How much more a token costs on another fabric."""

    relative: float
    ci95: Interval | None
    clear: bool


class Recommendation(ResultModel):
    fabric: str | None
    margins: dict[str, Margin]
    finding: str


class Assumption(ResultModel):
    """One assumption changed, with the first seed."""

    name: str
    requests_per_s: dict[str, float]
    usd_per_million_tokens: dict[str, float | None]
    cheapest: str | None
    flips: bool  # whether another fabric is then clearly cheaper than the recommended one


class Capacity(ResultModel):
    format: int
    scenario: str
    folder: str
    engine: str
    machine: dict[str, Any]
    versions: dict[str, str]
    seeds: list[int]
    gpus: int
    model: str
    slo: Slo
    economics: dict[str, float]
    compute: str  # where its times came from
    notes: list[str]
    recommendation: Recommendation
    fabrics: dict[str, FabricCapacity]
    assumptions: list[Assumption]
    remarks: list[str]
    inputs: list[StoredInput]
    plugins: list[StoredPlugin]
