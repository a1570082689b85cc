"""The rail-optimised fat-tree: a segment of servers has one leaf per rail, and spines join the leaves."""

import math
from typing import Annotated

from pydantic import Field

from testbed.errors import InputError
from testbed.fabric import Fabric, Wiring
from testbed.fabrics.shape import MAX_GPUS, Shape, check_cable_count, divisors, nearest, nearest_multiples
from testbed.settings import Count, Positive, Rate


class Roft(Shape):
    per_leaf: Annotated[Count, Field(le=MAX_GPUS)] | None = None
    rails: Count | None = None
    oversubscription: Annotated[Positive, Field(ge=0.1)] = 1.0
    spines: Count | None = None
    uplink_rate: Rate | None = None  # the NIC's
    nic_ports: Annotated[Count, Field(le=2)] = 1  # 2 is a bond: both ports go to the same leaf

    def build(self) -> Fabric:
        if self.gpus % self.gpus_per_server:
            raise InputError(
                f"gpus={self.gpus} does not fill whole servers of {self.gpus_per_server}; the nearest valid "
                f"sizes are gpus={nearest_multiples(self.gpus, self.gpus_per_server)}, or set gpus_per_server"
            )
        per_leaf = self.per_leaf or self.default_radix() // 2
        rails = self._rails(per_leaf)
        per_segment = rails * per_leaf
        leaf_count = rails * math.ceil(self.gpus / per_segment)
        uplinks = self._uplinks(per_leaf)
        check_cable_count(leaf_count * uplinks, "lower per_leaf")

        wiring = Wiring(self.gpus)
        leaves = [wiring.switch(f"leaf{i + 1}", "leaf") for i in range(leaf_count)]
        for g in range(self.gpus):
            segment, rank = g // per_segment, g % self.gpus_per_server
            wiring.connect(g, leaves[rails * segment + rank % rails], self.nic / self.nic_ports, self.nic_ports)
        if leaf_count > 1:
            spine_count = self._spines(leaf_count, uplinks, radix=2 * per_leaf)
            for spine in [wiring.switch(f"spine{i + 1}", "spine") for i in range(spine_count)]:
                for leaf in leaves:
                    wiring.connect(leaf, spine, self.uplink_rate or self.nic, uplinks // spine_count)
        return wiring.finish("roft", self.gpus_per_server, self.nic)

    def _rails(self, per_leaf: int) -> int:
        rails = self.rails or self.gpus_per_server
        if self.gpus_per_server % rails:
            valid = nearest(rails, divisors(self.gpus_per_server))
            raise InputError(f"rails={rails} does not divide a server of {self.gpus_per_server}; try rails={valid}")
        per_rail = self.gpus_per_server // rails
        if per_leaf % per_rail:
            raise InputError(
                f"with rails={rails} a server puts {per_rail} GPUs on each leaf, which does not divide "
                f"per_leaf={per_leaf}; try per_leaf={nearest_multiples(per_leaf, per_rail)}"
            )
        return rails

    def _uplinks(self, per_leaf: int) -> int:
        uplinks = per_leaf / self.oversubscription
        if not math.isclose(uplinks, round(uplinks), rel_tol=0.005):
            whole = dict.fromkeys((math.ceil(uplinks), max(1, math.floor(uplinks))))
            raise InputError(
                f"oversubscription={self.oversubscription:g} gives a leaf of {per_leaf} GPUs {uplinks:.3g} "
                f"uplinks; try oversubscription={' or '.join(f'{per_leaf / u:.4g}' for u in whole)}"
            )
        return round(uplinks)

    def _spines(self, leaves: int, uplinks: int, radix: int) -> int:
        """As set, or the fewest that are no bigger than a 1:1 leaf, or failing that one per uplink."""
        valid = divisors(uplinks)
        if self.spines is None:
            return next((count for count in valid if leaves * uplinks <= count * radix), uplinks)
        if self.spines not in valid:
            raise InputError(
                f"spines={self.spines} does not divide a leaf's {uplinks} uplinks; "
                f"try spines={nearest(self.spines, valid)}"
            )
        return self.spines
