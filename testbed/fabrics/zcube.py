"""ZCube: groups of leaves, and no spine. Each NIC has one port in each group."""

import math
from typing import Annotated

from pydantic import Field

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.registry import topology
from zcube.testbed.fabrics.shape import (
    MAX_CABLES,
    MAX_GPUS,
    Generated,
    SearchSpace,
    check_cable_count,
    divisors,
    nearest,
    nearest_multiples,
)
from zcube.testbed.io.settings import Count, Rate
from zcube.testbed.model.fabric import MAX_NIC_PORTS, Routing, Wiring

# A cage is a socket on a switch's front panel.
_MAX_CAGES = 64
_FASTEST_CAGE_BPS = 800e9


@topology("zcube")
class ZCube(Generated):
    per_switch: Annotated[Count, Field(le=MAX_GPUS)] | None = None
    cables: Annotated[Count, Field(le=MAX_CABLES)] | None = None  # between each odd switch and each even one
    cable_rate: Rate | None = None
    planes: Annotated[Count, Field(le=MAX_NIC_PORTS // 2)] = 1
    levels: Annotated[Count, Field(le=MAX_NIC_PORTS)] = 2

    def kind(self) -> str:
        return "zcube" if self.levels == 2 else "recursive-zcube"

    def routing(self) -> Routing:
        return Routing.TWO_SWITCH if self.levels == 2 else Routing.EQUAL_COST

    def search_space(self) -> SearchSpace:
        most = 4 * self.radix()  # with two planes, a switch has so many ports
        return {
            "per_switch": [None, *(k for k in divisors(self.gpus) if 2 <= k < most)],
            "cables": [None, 1, 2, 4, 8],
            "cable_rate": [None, *(f"{self.nic * factor / 1e9:g}G" for factor in (0.5, 1, 2))],
            "planes": [None, 2],
            "levels": [None, 3],
        }

    def wire(self, wiring: Wiring) -> None:
        if self.levels == 2:
            self._two_levels(wiring)
        elif self.planes > 1:
            raise InputError("planes and levels do not go together; keep one")
        else:
            self._recursive(wiring)

    def _two_levels(self, wiring: Wiring) -> None:
        n, port_bps = self.gpus, self.nic / (2 * self.planes)
        k = self.per_switch or (self._most_per_switch(port_bps) if self.switch else self.radix())
        if n % k and not self.switch:
            raise InputError(
                f"gpus={n} is not a multiple of per_switch={k}; the nearest valid sizes are "
                f"gpus={nearest_multiples(n, k)}, or per_switch={nearest(k, divisors(n))}; "
                "with switch= set, ports may be left spare"
            )
        m = math.ceil(n / k)
        cables, cable_bps = self._cabling(k, m, port_bps)
        check_cable_count(self.planes * m * m * cables, "raise per_switch or lower cables")

        planes = [
            {i: wiring.switch(f"leaf{2 * m * plane + i}", "odd" if i % 2 else "even") for i in range(1, 2 * m + 1)}
            for plane in range(self.planes)
        ]
        for g in range(n):
            for leaf in planes:
                wiring.connect(g, leaf[2 * (g % m) + 1], port_bps)
                wiring.connect(g, leaf[2 * (g // k) + 2], port_bps)
        for leaf in planes:
            for odd in range(1, 2 * m, 2):
                for even in range(2, 2 * m + 1, 2):
                    wiring.connect(leaf[odd], leaf[even], cable_bps, cables)

    def _most_per_switch(self, port_bps: float) -> int:
        """The most GPUs that a switch can take and still have ports for the same capacity to other switches."""
        ports = int((self.switch or 0) / port_bps)
        for k in range(min(self.gpus, ports // 2), 0, -1):
            m = math.ceil(self.gpus / k)
            if k + m * math.ceil(k / m) <= ports:
                return k
        raise InputError(
            f"this switch has {ports} ports at a NIC port's rate, so a ZCube of them holds at most "
            f"{(ports // 2) ** 2:,} GPUs; use a larger switch, or more planes"
        )

    def _cabling(self, k: int, m: int, port_bps: float) -> tuple[int, float]:
        """The number and rate of the cables between two switches, which need the capacity of k/m NIC ports."""
        if self.cables:
            return self.cables, self.cable_rate or math.ceil(k / m / self.cables) * port_bps
        wide_bps = 2 * port_bps
        wide_fits = self._holds(k * port_bps, m * math.ceil(k / m / 2) * wide_bps)
        cable_bps = self.cable_rate or (wide_bps if k > m and wide_fits else port_bps)
        return max(1, math.ceil(round(k / m * port_bps / cable_bps, 9))), cable_bps

    def _holds(self, narrow_bps: float, wide_bps: float) -> bool:
        """Whether a switch has room for so much capacity in ports of two rates, which cannot share a cage."""
        if not self.switch:
            return True
        cage_bps = min(_FASTEST_CAGE_BPS, self.switch / _MAX_CAGES)
        if cage_bps > self.nic and cage_bps % self.nic == 0:
            wide_bps = math.ceil(wide_bps / cage_bps) * cage_bps
        return narrow_bps + wide_bps <= self.switch

    def _recursive(self, wiring: Wiring) -> None:
        """ZCube(n, j+1) is n copies of ZCube(n, j) and n^j new switches, which are level j."""
        k, port_bps = self.levels, self.nic / self.levels
        n = self.per_switch or math.ceil(round(self.gpus ** (1 / k), 9))
        if n**k < self.gpus or (n**k > self.gpus and not self.switch):
            root = int(self.gpus ** (1 / k))
            raise InputError(
                f"ZCube({n},{k}) holds {n**k:,} GPUs, not {self.gpus:,}; "
                f"try gpus={nearest(self.gpus, {n**k, max(2, root) ** k, (root + 1) ** k})}"
            )
        check_cable_count((k - 1) * n**k * (self.cables or 1), "lower per_switch or levels")
        levels = [wiring.switches("leaf", n ** (k - 1), f"level{j}") for j in range(k)]
        for g in range(self.gpus):
            for j, switches in enumerate(levels):
                wiring.connect(g, switches[g // n ** (j + 1) * n**j + g % n**j], port_bps)
        for j in range(1, k):
            for index, switch in enumerate(levels[j - 1]):
                copy, i = divmod(index, n ** (j - 1))
                first = copy // n * n**j + i * n
                for new in levels[j][first : first + n]:
                    wiring.connect(switch, new, self.cable_rate or port_bps, self.cables or 1)
