"""What the standard workloads share: the sizes of their flows, and GPUs of different servers at their two ends."""

import random
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, WithJsonSchema, field_validator, model_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import NotNegative, Positive, Size
from zcube.testbed.io.units import parse_size
from zcube.testbed.model.job import ONLY_CASE
from zcube.testbed.model.workload import Transfer
from zcube.traffic.workloads.base.settings import Case, WorkloadSettings
from zcube.traffic.workloads.common.arrivals import LATEST_START_S
from zcube.traffic.workloads.common.schedule import Schedule
from zcube.traffic.workloads.common.size_distribution import WEB_SEARCH, SizeDistribution, read_size_distribution

Load = Annotated[Positive, Field(ge=1e-6, le=10)]  # a share of what all the GPUs' NICs can send
Flow = tuple[float, int, int]  # its start, sender and receiver

_Table = Annotated[tuple[tuple[NotNegative, NotNegative], ...], Field(min_length=1)]


class SyntheticSettings(WorkloadSettings):
    usual_sizes: ClassVar[SizeDistribution]

    size: Size | None = None
    sizes: Annotated[Literal["web-search"] | _Table, WithJsonSchema({"type": ["string", "object", "array"]})] | None = (
        None
    )
    cdf: Path | None = None
    cdf_unit: Size | None = None
    start_s: Annotated[NotNegative, Field(le=LATEST_START_S)] = 0.0

    @field_validator("sizes", mode="before")
    @classmethod
    def _name_or_table(cls, given: Any) -> object:
        if isinstance(given, str) and given.lower().replace("-", "").replace("_", "") == "websearch":
            return "web-search"
        rows = list(given.items()) if isinstance(given, Mapping) else given
        try:
            points = [(0 if str(size) in ("0", "0.0") else parse_size(size), float(share)) for size, share in rows]
            SizeDistribution.through(points)
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(
                "expected web-search, or sizes with cumulative shares like {4KB: 0.5, 2MB: 1}; a file goes under `cdf`"
            ) from None
        return points

    @model_validator(mode="after")
    def _one_source_of_sizes(self) -> Self:
        if len(given := [key for key in ("size", "sizes", "cdf") if getattr(self, key)]) > 1:
            raise InputError(f"{given[0]} and {given[1]} both give the sizes; keep one")
        if self.cdf_unit and not self.cdf:
            raise InputError("cdf_unit is the unit of the sizes in a file; give cdf, or leave it out")
        return self

    @abstractmethod
    def pairs(self, cluster: Cluster, mean_bytes: float, rng: random.Random) -> Iterable[Flow]:
        """The flows in order of their starts, which count from `start_s`."""

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        if cluster.gpus <= cluster.gpus_per_server:
            raise InputError("its flows run between servers, so it needs two; raise gpus, or lower gpus_per_server")
        distribution = self._distribution()
        flows = list(self.pairs(cluster, distribution.mean_bytes, random.Random(f"{seed}/{self.type}/pairs")))
        if self.start_s + flows[-1][0] > LATEST_START_S:
            raise InputError(f"the last flow would start after {LATEST_START_S:,.0f} s; raise load, or ask for fewer")
        rng = random.Random(f"{seed}/{self.type}/sizes")
        sizes = distribution.quantiles([rng.random() for _ in flows]).tolist()
        starts = tuple(
            (self.start_s + start_s, Transfer(number, src, dst, size))
            for number, ((start_s, src, dst), size) in enumerate(zip(flows, sizes, strict=True))
        )
        return {ONLY_CASE: Case(Schedule(starts), self.notes(cluster, distribution.mean_bytes, flows, sizes))}

    def notes(self, cluster: Cluster, mean_bytes: float, flows: list[Flow], sizes: list[int]) -> tuple[str, ...]:
        return ()

    def _distribution(self) -> SizeDistribution:
        if self.cdf:
            return read_size_distribution(self.cdf, self.cdf_unit)
        if self.sizes:
            return WEB_SEARCH if self.sizes == "web-search" else SizeDistribution.through(self.sizes)
        return SizeDistribution((self.size,), (1,)) if self.size else self.usual_sizes


def server_of(gpu: int, cluster: Cluster) -> range:
    first = gpu - gpu % cluster.gpus_per_server
    return range(first, min(cluster.gpus, first + cluster.gpus_per_server))


def outside(server: range, index: int) -> int:
    """The GPU with this index among those that are not in the server."""
    return index if index < server.start else index + len(server)


def seconds_for(size_bytes: float, load: float, cluster: Cluster) -> float:
    """The time in which so many bytes are that load."""
    return 8 * size_bytes / (load * cluster.gpus * cluster.nic)
