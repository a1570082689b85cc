"""What the settings of all fabrics have in common."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import Count, Natural, Rate, Settings
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.fabric import Fabric, Routing, Wiring

MAX_GPUS = 131_072
MAX_CABLES = 1_000_000

SearchSpace = Mapping[str, Sequence[object]]  # by setting; a value of None leaves it at its default


class Cluster(Settings):
    gpus: Annotated[Natural, Field(ge=2, le=MAX_GPUS)] = 32
    gpus_per_server: Annotated[Count, Field(le=MAX_GPUS)] = 8
    nic: Rate = 400e9


class Shape(Cluster):
    """The settings of one fabric."""

    type: str
    switch: Rate | None = None

    def build(self) -> Fabric:
        fabric = self._build()
        for node in fabric.switch_nodes if self.switch else ():
            if (needed_bps := fabric.capacity_bps(node)) > (self.switch or 0) * (1 + 1e-9):
                raise InputError(
                    f"a switch of {format_rate(self.switch or 0)} has too few ports: {fabric.own_name(node)} needs "
                    f"{len(fabric.ports_of[node]):,}, with {format_rate(needed_bps)} in all; use a larger switch, "
                    "or fewer GPUs"
                )
        return replace(fabric, switch_bps=self.switch)

    def search_space(self) -> SearchSpace | None:
        """The values that `zcube search` tries, for these GPUs and this switch. None leaves the topology out."""
        return None

    @abstractmethod
    def _build(self) -> Fabric: ...


class Generated(Shape):
    """A fabric that is wired by a formula."""

    @abstractmethod
    def wire(self, wiring: Wiring) -> None:
        """Add the switches and the cables. The GPUs exist already, as nodes 0 to `gpus` - 1."""

    def routing(self) -> Routing:
        """How the fabric is routed. The default is right on any graph, so a new shape need not override it."""
        return Routing.EQUAL_COST

    def kind(self) -> str:
        return self.type

    def _build(self) -> Fabric:
        wiring = Wiring(self.gpus)
        self.wire(wiring)
        return wiring.finish(self.kind(), self.gpus_per_server, self.nic, self.routing())

    def radix(self) -> int:
        """The size of a switch, as a number of ports at the NIC's rate.

        By default it is the smallest with which a two-tier fat-tree reaches all GPUs and a ZCube's switches are
        joined by whole cables, so that fabrics left at their defaults are made of the same switch.
        """
        if self.switch:
            if self.switch < 2 * self.nic:
                raise InputError(f"a switch of {format_rate(self.switch)} has too few ports; write one like 51.2T")
            return min(MAX_GPUS, int(self.switch / self.nic * (1 + 1e-9)))
        n, rails = self.gpus, self.gpus_per_server
        for radix in divisors(n):
            leaves = rails * math.ceil(2 * n / (rails * radix))
            if leaves <= radix and radix * radix % (2 * n) == 0:
                return radix
        return n


def divisors(number: int) -> list[int]:
    return [d for d in range(1, number + 1) if number % d == 0]


def nearest(value: float, valid: Iterable[int]) -> str:
    """The valid values on either side of a wrong one, as "24 or 32"."""
    choices = sorted(valid)
    below = [v for v in choices if v < value][-1:]
    above = [v for v in choices if v > value][:1]
    return " or ".join(map(str, below + above))


def nearest_multiples(value: int, step: int) -> str:
    below = value // step * step
    return nearest(value, (v for v in (below, below + step) if v > 1))


def check_cable_count(cables: int, remedy: str) -> None:
    if cables > MAX_CABLES:
        raise InputError(f"this fabric needs {cables:,} switch cables, over the limit of {MAX_CABLES:,}; {remedy}")
