"""Puts servers and switches into racks, and racks into rows."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from zcube.planning.design.boxes import box_count, box_sizes_bps
from zcube.planning.design.site import Site
from zcube.testbed.errors import InputError
from zcube.testbed.model.fabric import Fabric

UNIT_M = 0.04445


class Spot(NamedTuple):
    rack: int  # along the rows, which turn back on each other
    unit: int  # its lowest, from 1
    units: int
    kw: float

    @property
    def height_m(self) -> float:
        return (self.unit - 1 + self.units / 2) * UNIT_M


class _Item(NamedTuple):
    name: str
    units: int
    kw: float
    is_switch: bool


@dataclass(frozen=True)
class Layout:
    site: Site
    racks_per_row: int
    spots: dict[str, Spot]  # by the name of a server or switch

    @property
    def racks(self) -> int:
        return 1 + max(spot.rack for spot in self.spots.values())

    def place(self, rack: int) -> tuple[int, int]:
        """Its row and column."""
        row, step = divmod(rack, self.racks_per_row)
        return row, self.racks_per_row - 1 - step if row % 2 else step

    def rack_name(self, rack: int) -> str:
        row, column = self.place(rack)
        return f"R{row + 1:02}C{column + 1:02}"

    def distance_m(self, a: Spot, b: Spot) -> float:
        """Straight across inside a rack, or along a row if copper would reach; otherwise by the overhead tray."""
        site, (a_row, a_column), (b_row, b_column) = self.site, self.place(a.rack), self.place(b.rack)
        flat_m = abs(a_row - b_row) * site.row_pitch_m + abs(a_column - b_column) * site.rack_width_m + site.slack_m
        direct_m = flat_m + abs(a.height_m - b.height_m)
        if a.rack == b.rack or (a_row == b_row and direct_m <= site.copper_reach_m):
            return direct_m
        return flat_m + 2 * (site.rack_units * UNIT_M + site.tray_m) - a.height_m - b.height_m


def housing(fabric: Fabric, node: int) -> str:
    """The server or switch that a node is in."""
    gpu = fabric.gpu_of(node)
    return fabric.own_name(node) if gpu is None else f"server{gpu // fabric.gpus_per_server}"


def lay_out(fabric: Fabric, site: Site, standing: Layout | None = None) -> Layout:
    """Each switch goes among the servers that it serves. Beside what is `standing`, the rest go into new racks."""
    spots = dict(standing.spots) if standing else {}
    first_rack = standing.racks if standing else 0
    racks = _packed((item for item in _in_order(fabric, site) if item.name not in spots), site)
    for rack, items in enumerate(racks, first_rack):
        servers, switches = ([item for item in items if item.is_switch is kind] for kind in (False, True))
        half, unit = len(servers) // 2, 1
        for item in servers[:half] + switches + servers[half:]:
            spots[item.name] = Spot(rack, unit, item.units, item.kw)
            unit += item.units
    square = min(len(racks), math.ceil(math.sqrt(len(racks) * site.row_pitch_m / site.rack_width_m)))
    return Layout(site, standing.racks_per_row if standing else site.racks_per_row or square, spots)


def _in_order(fabric: Fabric, site: Site) -> list[_Item]:
    """By the centre of gravity of the GPUs beneath each."""
    size, boxes_bps = fabric.gpus_per_server, box_sizes_bps(fabric)
    placed = []
    for first in range(0, fabric.gpus, size):
        gpus = min(size, fabric.gpus - first)
        server = _Item(housing(fabric, first), math.ceil(gpus * site.units_per_gpu), gpus * site.kw_per_gpu, False)
        placed.append((first + (gpus - 1) / 2, server))
    centres = {gpu: float(gpu) for gpu in range(fabric.gpus)}
    for tier in fabric.tiers:
        centres |= {
            switch: fmean(centres[far] for far in map(fabric.far_node, fabric.ports_of[switch]) if far in centres)
            for switch in tier
        }
    for switch in fabric.boxed_switches:
        box_bps = boxes_bps[fabric.role(switch)]
        count = box_count(fabric, switch, box_bps)
        kw = count * box_bps / 1e12 * site.switch_kw_per_tbps
        placed.append((centres[switch], _Item(housing(fabric, switch), count * site.switch_units, kw, True)))
    if len({item.name.lower() for _, item in placed}) < len(placed):
        raise InputError("a switch is named like a server (server0, server1, …); rename it")
    return [item for _, item in sorted(placed, key=lambda entry: entry[0])]


def _packed(items: Iterable[_Item], site: Site) -> list[list[_Item]]:
    racks: list[list[_Item]] = []
    free: Mapping[str, float] = {"units": 0, "kw": 0}
    for item in items:
        for key, room in (("units", site.rack_units), ("kw", site.rack_kw)):
            if (needed := getattr(item, key)) > room + 1e-9:
                raise InputError(f"{item.name} does not fit a rack: it needs rack_{key} of {needed:g}, not {room:g}")
        if item.units > free["units"] or item.kw > free["kw"] + 1e-9:
            racks.append([])
            free = {"units": site.rack_units, "kw": site.rack_kw}
        racks[-1].append(item)
        free = {"units": free["units"] - item.units, "kw": free["kw"] - item.kw}
    return racks
