"""Fat-trees. Servers form segments, a segment has one leaf for each rail, and spines join the leaves."""

import math
from typing import Annotated

from pydantic import Field

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import MAX_GPUS, Generated, check_cable_count, divisors, nearest, nearest_multiples
from zcube.testbed.io.settings import Count, Positive, Rate
from zcube.testbed.model.fabric import Routing, Wiring


class _FatTree(Generated):
    per_leaf: Annotated[Count, Field(le=MAX_GPUS)] | None = None
    oversubscription: Annotated[Positive, Field(ge=0.1)] = 1.0
    spines: Count | None = None
    uplink_rate: Rate | None = None  # by default the NIC's rate

    def routing(self) -> Routing:
        return Routing.UP_DOWN

    def _leaf(self, ways: int = 1) -> tuple[int, int]:
        """The number of GPUs and of uplinks on a leaf, when each NIC is split among `ways` leaves."""
        if self.gpus % self.gpus_per_server:
            raise InputError(
                f"gpus={self.gpus} does not fill whole servers of {self.gpus_per_server}; the nearest valid "
                f"sizes are gpus={nearest_multiples(self.gpus, self.gpus_per_server)}, or set gpus_per_server"
            )
        if self.switch and not self.per_leaf:
            uplinks = max(1, int(self.radix() / (1 + self.oversubscription)))
            return max(1, min(self.radix() - uplinks, int(uplinks * self.oversubscription))) * ways, uplinks
        per_leaf = self.per_leaf or self.radix() // 2 * ways
        uplinks_needed = per_leaf / ways / self.oversubscription
        if not math.isclose(uplinks_needed, round(uplinks_needed), rel_tol=0.005):
            whole = dict.fromkeys((math.ceil(uplinks_needed), max(1, math.floor(uplinks_needed))))
            raise InputError(
                f"oversubscription={self.oversubscription:g} gives a leaf of {per_leaf} GPUs {uplinks_needed:.3g} "
                f"uplinks; try oversubscription={' or '.join(f'{per_leaf / ways / u:.4g}' for u in whole)}"
            )
        return per_leaf, round(uplinks_needed)

    def _leaf_count(self, rails: int, per_leaf: int) -> int:
        return rails * math.ceil(self.gpus / (rails * per_leaf))

    def _leaves(self, wiring: Wiring, rails: int, per_leaf: int, uplinks: int) -> list[int]:
        count = self._leaf_count(rails, per_leaf)
        check_cable_count(count * uplinks, "lower per_leaf")
        return wiring.switches("leaf", count)

    def _place(self, gpu: int, rails: int, per_leaf: int) -> int:
        """Which leaf a GPU is on."""
        return rails * (gpu // (rails * per_leaf)) + gpu % self.gpus_per_server % rails

    def _join(self, wiring: Wiring, leaves: list[int], uplinks: int, room: int) -> list[int]:
        """Add spines, cable the leaves to them, and return them.

        Unless `spines` is set, there are as few as fit with `room` cables each, or else one for each uplink.
        """
        valid = divisors(uplinks)
        if self.spines and self.spines not in valid:
            raise InputError(
                f"spines={self.spines} does not divide a leaf's {uplinks} uplinks; "
                f"try spines={nearest(self.spines, valid)}"
            )
        count = self.spines or next((count for count in valid if len(leaves) * uplinks <= count * room), uplinks)
        spines = wiring.switches("spine", count)
        for spine in spines:
            for leaf in leaves:
                wiring.connect(leaf, spine, self.uplink_rate or self.nic, uplinks // count)
        return spines

    def _spine_ports(self, leaf_gpus: int) -> int:
        return self.radix() if self.switch else 2 * leaf_gpus


class Clos(_FatTree):
    """Plain leaf and spine: consecutive GPUs share a leaf, whatever their rank."""

    nic_ports: Annotated[Count, Field(le=2)] = 1  # 2 is a bond: both ports go to the same leaf
    tiers: Annotated[Count, Field(ge=2, le=3)] | None = None

    def routing(self) -> Routing:
        return Routing.EQUAL_COST if self._has_three_tiers() else Routing.UP_DOWN

    def wire(self, wiring: Wiring) -> None:
        per_leaf, uplinks = self._leaf()
        rails, ports = self._rails(per_leaf), self._spine_ports(per_leaf)
        leaves = self._leaves(wiring, rails, per_leaf, uplinks)
        for g in range(self.gpus):
            wiring.connect(g, leaves[self._place(g, rails, per_leaf)], self.nic / self.nic_ports, self.nic_ports)
        if self._has_three_tiers():
            self._three_tiers(wiring, leaves, uplinks, ports)
        elif len(leaves) > 1:
            self._join(wiring, leaves, uplinks, ports)

    def _rails(self, per_leaf: int) -> int:
        return 1

    def _has_three_tiers(self) -> bool:
        """Whether there are core switches. Leaves that fit into one pod need none, even with tiers=3."""
        per_leaf, _ = self._leaf()
        leaves, ports = self._leaf_count(self._rails(per_leaf), per_leaf), self._spine_ports(per_leaf)
        tiers = self.tiers or (3 if self.switch and leaves > ports else 2)
        return tiers == 3 and leaves > ports // 2

    def _three_tiers(self, wiring: Wiring, leaves: list[int], uplinks: int, ports: int) -> None:
        """A pod's spines give half their ports to its leaves, and the rest to one core switch after another."""
        pods = [leaves[first : first + ports // 2] for first in range(0, len(leaves), ports // 2)]
        if len(pods) > ports:
            raise InputError(
                f"three tiers of {ports}-port switches join at most {ports * (ports // 2):,} leaves, and this fabric "
                f"has {len(leaves):,}; use a larger switch"
            )
        spines = [self._join(wiring, pod, uplinks, ports // 2) for pod in pods]
        cores = wiring.switches("core", math.ceil(len(leaves) * uplinks / ports))
        ends = (
            spine
            for pod, pod_spines in zip(pods, spines, strict=True)
            for spine in pod_spines
            for _ in range(len(pod) * uplinks // len(pod_spines))
        )
        for turn, spine in enumerate(ends):
            wiring.connect(spine, cores[turn % len(cores)], self.uplink_rate or self.nic)


class Roft(Clos):
    """Rail-optimised: GPUs of the same rank share a leaf."""

    rails: Count | None = None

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


class RailOnly(_FatTree):
    """A fat-tree for each rail, and nothing between rails but the servers' NVLink."""

    def wire(self, wiring: Wiring) -> None:
        (per_leaf, uplinks), rails = self._leaf(), self.gpus_per_server
        leaves = self._leaves(wiring, rails, per_leaf, uplinks)
        for g in range(self.gpus):
            wiring.connect(g, leaves[self._place(g, rails, per_leaf)], self.nic)
        if len(leaves) > rails:
            for rail in range(rails):
                self._join(wiring, leaves[rail::rails], uplinks, self._spine_ports(per_leaf))


class Hpn(_FatTree):
    """Two rail-optimised planes that never meet. Each NIC has a port of half its rate in each."""

    def wire(self, wiring: Wiring) -> None:
        (per_leaf, uplinks), rails = self._leaf(ways=2), self.gpus_per_server
        planes = [self._leaves(wiring, rails, per_leaf, uplinks) for _ in range(2)]
        for g in range(self.gpus):
            for leaves in planes:
                wiring.connect(g, leaves[self._place(g, rails, per_leaf)], self.nic / 2)
        if len(planes[0]) > 1:
            for leaves in planes:
                self._join(wiring, leaves, uplinks, self._spine_ports(max(1, per_leaf // 2)))
