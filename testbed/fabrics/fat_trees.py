"""Fat-trees. Servers form segments, a segment has one leaf for each rail, and spines join the leaves."""

import math
from abc import abstractmethod
from bisect import bisect_right
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.registry import topology
from zcube.testbed.fabrics.shape import (
    MAX_GPUS,
    Generated,
    SearchSpace,
    check_cable_count,
    divisors,
    nearest,
    nearest_multiples,
)
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import Count, Positive, Rate
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.wording import counted
from zcube.testbed.model.fabric import Routing, Wiring

RATIO_TOLERANCE = 0.005  # so that 1.33 can be written for 4:3


class _Leaves(NamedTuple):
    """The leaves of one plane."""

    rails: int
    segments: int
    per_leaf: int  # the GPUs that a leaf has room for
    uplinks: int  # of each leaf

    @property
    def total(self) -> int:
        return self.rails * self.segments


class FatTree(Generated):
    planes: ClassVar[int] = 1  # each NIC is split equally among them

    per_leaf: Annotated[Count, Field(le=MAX_GPUS)] | None = None
    oversubscription: Annotated[Positive, Field(ge=0.1)] = 1.0
    spines: Annotated[Count, Field(le=MAX_GPUS)] | None = None
    uplink_rate: Rate | None = None  # by default the NIC's rate

    def routing(self) -> Routing:
        return Routing.UP_DOWN

    def search_space(self) -> SearchSpace:
        sizes = [size for size in divisors(self.gpus) if 2 <= size <= self.radix() * self.planes]
        return {"per_leaf": [None, *sizes], "oversubscription": [None, 1.5, 2, 3, 4, 8]}

    @abstractmethod
    def rail_count(self) -> int:
        """The number of leaves in a segment."""

    @property
    def _uplink_bps(self) -> float:
        return self.uplink_rate or self.nic

    def _sized(self) -> _Leaves:
        if self.gpus % self.gpus_per_server:
            raise InputError(
                f"gpus={self.gpus} does not fill whole servers of {self.gpus_per_server}; the nearest valid "
                f"sizes are gpus={nearest_multiples(self.gpus, self.gpus_per_server)}, or set gpus_per_server"
            )
        rails = self.rail_count()
        if self.switch and not self.per_leaf:
            per_leaf, uplinks = self._leaf_of_switch(rails)
        else:
            per_leaf = self.per_leaf or self.radix() // 2 * self.planes
            uplinks = self._uplinks_of_leaf(per_leaf, self.gpus // rails)
        if self.spines and self._may_share_unequally(per_leaf):
            uplinks = max(uplinks, self.spines)
        return _Leaves(rails, math.ceil(self.gpus / (rails * per_leaf)), per_leaf, uplinks)

    def _leaf_of_switch(self, rails: int) -> tuple[int, int]:
        """The GPUs and the uplinks of a leaf, when there are as few leaves as `switch` allows at this ratio."""
        step, on_rail = self._gpus_per_step(rails), self.gpus // rails
        room_bps = self.radix() * self.nic * (1 + 1e-9)
        sizes = range(step, on_rail + step, step)

        def capacity_bps(gpus: int) -> float:
            return gpus * self.nic / self.planes + self._least_uplinks(gpus) * self._uplink_bps

        sizes = sizes[: bisect_right(sizes, room_bps, key=capacity_bps)]
        if not sizes:
            raise InputError(
                f"a switch of {format_rate(self.switch or 0)} has too few ports: a leaf with {counted(step, 'GPU')} "
                f"and its uplinks needs {format_rate(capacity_bps(step))}; use a larger switch"
            )
        if self.oversubscription == 1:
            return sizes[-1], self._least_uplinks(sizes[-1])

        def most_gpus(uplinks: int) -> int:
            return sizes[max(0, bisect_right(sizes, uplinks, key=self._least_uplinks) - 1)]

        # To keep the ratio, a leaf takes only as many uplinks as it has room to match with GPUs.
        matched = int(room_bps / self._uplink_bps / (1 + self.oversubscription))
        segments = 1 if sizes[-1] == on_rail else math.ceil(on_rail / most_gpus(max(1, matched)))
        # Every leaf gets the uplinks of the fullest, so segments of equal size need the fewest.
        uplinks = self._least_uplinks(step * math.ceil(on_rail / segments / step))
        return most_gpus(uplinks), uplinks

    def _gpus_per_step(self, rails: int) -> int:
        """The number of GPUs that must go on a leaf together."""
        return 1

    def _uplinks_of_leaf(self, per_leaf: int, on_rail: int) -> int:
        """The uplinks of a leaf that has room for `per_leaf` GPUs."""
        if self.oversubscription == 1:  # an uplink for each NIC that there is room for, whatever its rate
            needed = per_leaf / self.planes
        elif on_rail < per_leaf or self._uplink_bps != self.nic:
            return self._least_uplinks(min(on_rail, per_leaf))
        else:
            needed = self._exact_uplinks(per_leaf)
        if not math.isclose(needed, round(needed), rel_tol=RATIO_TOLERANCE) or needed < 0.5:
            whole = dict.fromkeys((max(1, math.ceil(needed)), max(1, math.floor(needed))))
            raise InputError(
                f"oversubscription={self.oversubscription:g} gives a leaf of {per_leaf} GPUs {needed:.3g} uplinks; "
                f"try oversubscription={' or '.join(f'{self._ratio(per_leaf, uplinks):.4g}' for uplinks in whole)}"
            )
        return round(needed)

    def _ratio(self, gpus: int, uplinks: int) -> float:
        return gpus * self.nic / self.planes / (uplinks * self._uplink_bps)

    def _exact_uplinks(self, gpus: int) -> float:
        return self._ratio(gpus, 1) / self.oversubscription

    def _least_uplinks(self, gpus: int) -> int:
        return max(1, math.ceil(self._exact_uplinks(gpus) - 1e-9))

    def _add_leaves(self, wiring: Wiring, size: _Leaves) -> list[int]:
        check_cable_count(size.total * size.uplinks, "lower per_leaf, or raise oversubscription or uplink_rate")
        return wiring.switches("leaf", size.total)

    def _place(self, gpu: int, size: _Leaves) -> int:
        """Which leaf a GPU is on."""
        return size.rails * (gpu // (size.rails * size.per_leaf)) + gpu % self.gpus_per_server % size.rails

    def _join(self, wiring: Wiring, leaves: list[int], size: _Leaves, room: int) -> dict[int, int]:
        """Add spines of `room` ports, and cable the leaves to them. Returns each spine's cables to one leaf."""
        count = self._spine_count(size, max(1, room // len(leaves)))
        each, extra = divmod(size.uplinks, count)
        shares = [each + 1] * extra + [each] * (count - extra)
        spines = dict(zip(wiring.switches("spine", count), shares, strict=True))
        for spine, cables in spines.items():
            for leaf in leaves:
                wiring.connect(leaf, spine, self._uplink_bps, cables)
        return spines

    def _spine_count(self, size: _Leaves, most_cables: int) -> int:
        """Unless `spines` is set, as few as will do if a spine takes at most `most_cables` from each leaf."""
        equal_shares = divisors(size.uplinks)
        is_equal = not self._may_share_unequally(size.per_leaf)
        if self.spines and is_equal and self.spines not in equal_shares:
            raise InputError(
                f"spines={self.spines} does not divide a leaf's {size.uplinks} uplinks; "
                f"try spines={nearest(self.spines, equal_shares)}"
            )
        fewest = math.ceil(size.uplinks / most_cables)
        if is_equal:
            fewest = next(count for count in equal_shares if count >= fewest)
        return self.spines or fewest

    def _may_share_unequally(self, per_leaf: int) -> bool:
        """Whether some spines may get one cable more: if oversubscribed, or if GPUs take under half of `switch`."""
        part_full = bool(self.switch) and not self.per_leaf and per_leaf < self.radix() // 2 * self.planes
        return self.oversubscription != 1 or part_full

    def _spine_ports(self, size: _Leaves) -> int:
        if not self.switch:
            return max(2, int(2 * max(1, size.per_leaf // self.planes) * self._uplinks_per_nic()))
        if self.switch < 2 * self._uplink_bps:
            raise InputError(f"a switch of {format_rate(self.switch)} has too few ports; write one like 51.2T")
        return int(self.switch / self._uplink_bps * (1 + 1e-9))

    def _uplinks_per_nic(self) -> float:
        """How many uplinks stand for one NIC in the size of a switch."""
        return 1 if self.oversubscription == 1 else self.nic / self._uplink_bps

    def _remark_on_ratio(self, size: _Leaves, has_spines: bool) -> None:
        """Say so if the ratio that is built is not the one that was asked for."""
        asked, fullest = self.oversubscription, min(size.per_leaf, self.gpus // size.rails)
        if not has_spines:
            if asked != 1:
                remark(f"This {self.type} needs no uplinks, so oversubscription={asked:g} has no effect.")
            return
        built = self._ratio(fullest, size.uplinks)
        was_asked = "oversubscription" in self.model_fields_set
        if not math.isclose(built, asked, rel_tol=RATIO_TOLERANCE) and (was_asked or built > asked):
            remark(
                f"This {self.type} is oversubscribed {built:.3g}:1, not {asked:g}:1: its fullest leaf has "
                f"{counted(fullest, 'GPU')} and {counted(size.uplinks, 'uplink')} of {format_rate(self._uplink_bps)}."
            )


@topology("clos")
class Clos(FatTree):
    """Plain leaf and spine: consecutive GPUs share a leaf, whatever their rank."""

    nic_ports: Annotated[Count, Field(le=2)] = 1  # 2 is a bond: both ports go to the same leaf
    tiers: Annotated[Count, Field(ge=2, le=3)] | None = None

    def routing(self) -> Routing:
        return Routing.EQUAL_COST if self._has_three_tiers(self._sized()) else Routing.UP_DOWN

    def search_space(self) -> SearchSpace:
        return {**super().search_space(), "nic_ports": [None, 2]}

    def rail_count(self) -> int:
        return 1

    def wire(self, wiring: Wiring) -> None:
        size = self._sized()
        leaves = self._add_leaves(wiring, size)
        for g in range(self.gpus):
            wiring.connect(g, leaves[self._place(g, size)], self.nic / self.nic_ports, self.nic_ports)
        if self._has_three_tiers(size):
            self._three_tiers(wiring, leaves, size)
        elif len(leaves) > 1:
            self._join(wiring, leaves, size, self._spine_ports(size))
        self._remark_on_ratio(size, has_spines=len(leaves) > 1)

    def _has_three_tiers(self, size: _Leaves) -> bool:
        """Whether there are core switches. Leaves that fit into one pod need none, even with tiers=3."""
        ports = self._spine_ports(size)
        tiers = self.tiers or (3 if self.switch and size.total > ports else 2)
        return tiers == 3 and size.total > ports // 2

    def _three_tiers(self, wiring: Wiring, leaves: list[int], size: _Leaves) -> None:
        """A pod's spines give half their ports to its leaves, and the rest to one core switch after another."""
        ports = self._spine_ports(size)
        pods = [leaves[first : first + ports // 2] for first in range(0, len(leaves), ports // 2)]
        if len(pods) > ports:
            raise InputError(
                f"three tiers of {ports}-port switches join at most {ports * (ports // 2):,} leaves, and this fabric "
                f"has {len(leaves):,}; use a larger switch"
            )
        ends = [
            spine
            for pod in pods
            for spine, cables in self._join(wiring, pod, size, ports // 2).items()
            for _ in range(len(pod) * cables)
        ]
        cores = wiring.switches("core", math.ceil(len(ends) / ports))
        for turn, spine in enumerate(ends):
            wiring.connect(spine, cores[turn % len(cores)], self._uplink_bps)


@topology("roft")
class Roft(Clos):
    """Rail-optimised: GPUs of the same rank share a leaf."""

    rails: Annotated[Count, Field(le=MAX_GPUS)] | None = None

    def search_space(self) -> SearchSpace:
        return {**super().search_space(), "rails": [None, *divisors(self.gpus_per_server)[1:-1]]}

    def rail_count(self) -> int:
        rails = self.rails or self.gpus_per_server
        if self.gpus_per_server % rails:
            valid = nearest(rails, divisors(self.gpus_per_server))
            raise InputError(f"rails={rails} does not divide a server of {self.gpus_per_server}; try rails={valid}")
        return rails

    def _gpus_per_step(self, rails: int) -> int:
        return self.gpus_per_server // rails

    def _sized(self) -> _Leaves:
        size = super()._sized()
        if size.per_leaf % (step := self._gpus_per_step(size.rails)):
            raise InputError(
                f"with rails={size.rails} a server puts {step} GPUs on each leaf, which does not divide "
                f"per_leaf={size.per_leaf}; try per_leaf={nearest_multiples(size.per_leaf, step)}"
            )
        return size


@topology("rail-only")
class RailOnly(FatTree):
    """A fat-tree for each rail, and nothing between rails but the servers' NVLink."""

    def rail_count(self) -> int:
        return self.gpus_per_server

    def wire(self, wiring: Wiring) -> None:
        size = self._sized()
        leaves = self._add_leaves(wiring, size)
        for g in range(self.gpus):
            wiring.connect(g, leaves[self._place(g, size)], self.nic)
        if size.segments > 1:
            for rail in range(size.rails):
                self._join(wiring, leaves[rail :: size.rails], size, self._spine_ports(size))
        self._remark_on_ratio(size, has_spines=size.segments > 1)


@topology("hpn")
class Hpn(FatTree):
    """Two rail-optimised planes that never meet. Each NIC has a port of half its rate in each."""

    planes: ClassVar[int] = 2

    def rail_count(self) -> int:
        return self.gpus_per_server

    def wire(self, wiring: Wiring) -> None:
        size = self._sized()
        planes = [self._add_leaves(wiring, size) for _ in range(self.planes)]
        for g in range(self.gpus):
            for leaves in planes:
                wiring.connect(g, leaves[self._place(g, size)], self.nic / self.planes)
        if size.total > 1:
            for leaves in planes:
                self._join(wiring, leaves, size, self._spine_ports(size))
        self._remark_on_ratio(size, has_spines=size.total > 1)
