"""Rebuilds the fabric of a stored plan, which a later release may no longer build from the same spec."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import SHAPES, build_fabric
from zcube.testbed.fabrics.custom import Custom
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import validate
from zcube.testbed.model.fabric import Fabric, Routing, Switch

_ZCUBE_ROLES = ("even", "odd")  # of a two-level ZCube's switches, by the parity of the number in their names


def planned_fabric(folder: Path, summary: dict[str, Any]) -> Fabric:
    """Builds the fabric of a plan folder. `summary` is its plan.json.

    The spec is used if it still gives the counts in plan.json. Otherwise the fabric is built from cables.csv.
    """
    if summary["type"] == "custom":
        return _from_cables(folder, summary)
    with suppress(InputError):  # this release may refuse a spec that an earlier one took
        if _has_recorded_counts(fabric := build_fabric(summary["spec"]), summary):
            return fabric
    fabric = _from_cables(folder, summary)
    if not _has_recorded_counts(fabric, summary):
        raise InputError(
            f"{folder}: neither its spec nor its cables.csv gives the fabric that plan.json counts; "
            f"to start from the cables as they are, use custom,file={folder / 'cables.csv'}"
        )
    if summary["type"] in SHAPES:  # a plug-in's plan needs no plug-in, so that is not worth a remark
        remark(f"{folder}: its spec, {summary['spec']}, no longer builds this fabric, so it was read from cables.csv.")
    return fabric if fabric.switchless else _as_generated(fabric, summary)


def _from_cables(folder: Path, summary: dict[str, Any]) -> Fabric:
    settings = {"file": folder / "cables.csv", "gpus_per_server": summary.get("gpus_per_server")}
    return validate(Custom, {"type": "custom", **settings}).build()


def _has_recorded_counts(fabric: Fabric, summary: dict[str, Any]) -> bool:
    recorded: Counter[tuple[int, int]] = Counter()
    for group in summary["switch_groups"]:
        recorded[group["ports"], round(group["capacity_bps"] / 1e9)] += group["count"]
    built = Counter(
        (len(fabric.ports_of[switch]), round(fabric.capacity_bps(switch) / 1e9)) for switch in fabric.boxed_switches
    )
    return (
        fabric.gpus == summary["gpus"]
        and len(fabric.cabled_ports) == summary["cables"]
        and (fabric.switchless or fabric.gpus_per_server == summary["gpus_per_server"])
        and built == recorded
    )


def _as_generated(fabric: Fabric, summary: dict[str, Any]) -> Fabric:
    """Gives a fabric that was read from its cables the type, names, roles and switch size that it was planned with."""
    groups = summary["switch_groups"]
    is_zcube = {group["role"] for group in groups} == set(_ZCUBE_ROLES)
    sizes_bps = {group["switch_bps"] for group in groups}
    switches = tuple(
        Switch(fabric.own_name(switch), _ZCUBE_ROLES[number % 2] if is_zcube else fabric.role(switch))
        for number, switch in enumerate(fabric.switch_nodes, 1)
    )
    return replace(
        fabric,
        kind=summary["type"],
        switches=switches,
        switch_bps=sizes_bps.pop() if len(sizes_bps) == 1 else None,
        own_names=(),
        own_ports=(),
        users_wiring=summary["type"] not in SHAPES.built_in,
        routing=Routing.TWO_SWITCH if is_zcube else Routing.EQUAL_COST,
    )
