"""ZCube: two groups of leaves, no spine. Each NIC has one port in each group."""

import math

from testbed.errors import InputError
from testbed.fabric import Fabric, Wiring
from testbed.fabrics.shape import Shape, check_cable_count, divisors, nearest, nearest_multiples
from testbed.settings import Count, Rate


class ZCube(Shape):
    per_switch: Count | None = None
    cables: Count | None = None  # between each odd switch and each even one
    cable_rate: Rate | None = None

    def build(self) -> Fabric:
        n, k = self.gpus, self.per_switch or self.default_radix()
        if n % k:
            raise InputError(
                f"gpus={n} is not a multiple of per_switch={k}; the nearest valid sizes are "
                f"gpus={nearest_multiples(n, k)}, or per_switch={nearest(k, divisors(n))}"
            )
        m = n // k
        port_bps = self.nic / 2
        cables, cable_bps = self._cabling(k / m, port_bps)
        check_cable_count(m * m * cables, "raise per_switch or lower cables")

        wiring = Wiring(n)
        leaf = {i: wiring.switch(f"leaf{i}", "odd" if i % 2 else "even") for i in range(1, 2 * m + 1)}
        for g in range(n):
            wiring.connect(g, leaf[2 * (g % m) + 1], port_bps)
            wiring.connect(g, leaf[2 * (g // k) + 2], port_bps)
        for odd in range(1, 2 * m, 2):
            for even in range(2, 2 * m + 1, 2):
                wiring.connect(leaf[odd], leaf[even], cable_bps, cables)
        return wiring.finish("zcube", self.gpus_per_server, self.nic)

    def _cabling(self, ports_needed: float, port_bps: float) -> tuple[int, float]:
        """The number and rate of cables that give two switches `ports_needed` NIC ports' worth."""
        if self.cables:
            return self.cables, self.cable_rate or math.ceil(ports_needed / self.cables) * port_bps
        cable_bps = self.cable_rate or (port_bps if ports_needed <= 1 else self.nic)
        return max(1, math.ceil(round(ports_needed * port_bps / cable_bps, 9))), cable_bps
