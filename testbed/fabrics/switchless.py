"""Fabrics in which GPUs forward for each other, and the non-blocking switched ones that they are compared with."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field, field_validator

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.registry import topology
from zcube.testbed.fabrics.shape import MAX_GPUS, Shape, check_cable_count, divisors
from zcube.testbed.io.settings import Count, RateInBitsOrBytes
from zcube.testbed.model.fabric import Fabric, Routing, Wiring

_BOX_BPS = 51.2e12


class _Grid(Shape):
    wraps_around: ClassVar[bool] = False

    dims: tuple[Annotated[Count, Field(le=MAX_GPUS)], ...] | None = None  # by default three, as near a cube as possible
    bandwidth: RateInBitsOrBytes | None = None  # of all a GPU's links together, each way; by default the NIC's rate

    @field_validator("dims", mode="before")
    @classmethod
    def _with_crosses(cls, given: object) -> object:
        return re.split(r"\s*[xX×*]\s*", str(given).strip()) if isinstance(given, str | int) else given

    @abstractmethod
    def _line(self, size: int) -> Iterator[tuple[int, int]]:
        """The cables within one line of `size` GPUs, as pairs of positions in the line."""

    def _build(self) -> Fabric:
        dims, rate_bps = self.dims or _near_cube(self.gpus), self.bandwidth or self.nic
        gpus, shown = math.prod(dims), "x".join(map(str, dims))
        if self.switch:
            raise InputError(f"a {self.type} has no switches; leave out switch")
        if not 2 <= gpus <= MAX_GPUS:
            raise InputError(f"dims={shown:.60} must multiply to between 2 and {MAX_GPUS:,} GPUs")
        if "gpus" in self.model_fields_set and gpus != self.gpus:
            raise InputError(
                f"dims={shown} multiply to {gpus:,} GPUs, not {self.gpus:,}; "
                f"try dims={'x'.join(map(str, _near_cube(self.gpus)))}"
            )
        if not self.wraps_around:
            check_cable_count(sum(gpus * (size - 1) // 2 for size in dims), "add a dimension")
        lines = [list(self._line(size)) for size in dims]
        link_bps = rate_bps / sum(2 * len(line) // size for line, size in zip(lines, dims, strict=True))
        wiring = Wiring(gpus)
        routers = [wiring.switch(f"r{gpu}", "router") for gpu in range(gpus)]
        for gpu, router in enumerate(routers):
            wiring.connect(gpu, router, rate_bps)
        stride = 1
        for size, line in zip(dims, lines, strict=True):
            for first in (gpu for gpu in range(gpus) if gpu // stride % size == 0):
                for a, b in line:
                    wiring.connect(routers[first + a * stride], routers[first + b * stride], link_bps)
            stride *= size
        return replace(
            wiring.finish(self.type, 1, rate_bps, Routing.DIMENSION_ORDER),
            switchless=True,
            dims=tuple(size for size in dims if size > 1),
            wraps_around=self.wraps_around,
        )


@topology("torus")
class Torus(_Grid):
    wraps_around: ClassVar[bool] = True

    def _line(self, size: int) -> Iterator[tuple[int, int]]:
        return ((a, (a + 1) % size) for a in range(size if size > 2 else size - 1))


@topology("full-mesh")
class FullMesh(_Grid):
    def _line(self, size: int) -> Iterator[tuple[int, int]]:
        return ((a, b) for a in range(size) for b in range(a + 1, size))


@topology("scale-out")
class ScaleOut(Shape):
    """Servers whose NICs are on a non-blocking network.

    Such networks spray packets over all their switches, so one node stands for a whole leaf's switches, one for all
    the spines, and one link for all the cables between them.
    """

    per_leaf: Annotated[Count, Field(le=MAX_GPUS)] = 72  # at most
    bandwidth: RateInBitsOrBytes | None = None

    def build(self) -> Fabric:
        return replace(self._build(), switch_bps=self.switch or _BOX_BPS)

    def _build(self) -> Fabric:
        rate_bps, wiring = self.bandwidth or self.nic, Wiring(self.gpus)
        leaves = wiring.switches("leaf", math.ceil(self.gpus / self.per_leaf))
        each = math.ceil(self.gpus / len(leaves))
        for gpu in range(self.gpus):
            wiring.connect(gpu, leaves[gpu * len(leaves) // self.gpus], rate_bps)
        if len(leaves) > 1:
            (spine,) = wiring.switches("spine", 1)
            for leaf in leaves:
                wiring.connect(leaf, spine, each * rate_bps)
        return wiring.finish(self.type, self.gpus_per_server, rate_bps, Routing.UP_DOWN)


@topology("scale-up")
class ScaleUp(ScaleOut):
    """The non-blocking network in place of NVLink, so GPUs of one server use it too."""

    def _build(self) -> Fabric:
        return replace(super()._build(), gpus_per_server=1)


def _near_cube(gpus: int) -> tuple[int, ...]:
    shapes = ((gpus // a // b, b, a) for a in divisors(gpus) if a**3 <= gpus for b in divisors(gpus // a))
    return tuple(sorted(min(shapes, key=sum), reverse=True))
