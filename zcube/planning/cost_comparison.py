"""Compares the costs of two fabrics: where the difference comes from, and which assumptions change it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from zcube.planning.design.bill import KINDS
from zcube.planning.design.layout import lay_out
from zcube.planning.design.plan import Plan
from zcube.planning.design.prices import Prices
from zcube.planning.design.site import Site
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import build_fabric, spec_settings
from zcube.testbed.io.wording import listed

# The price of a 51.2T switch varies by about a third in each direction.
_SWITCH_PRICES = {"switches a third cheaper": 2 / 3, "switches a third more expensive": 4 / 3}
_A_THIRD = 0.3  # a saving of 30% or more counts as "a third"


def compare_plans(spec: str, other_spec: str, site: Site, prices: Prices) -> dict[str, Any]:
    """Compares the costs of two fabrics, each built in an empty hall, as planned and under other assumptions."""

    def planned(text: str, **changes: object) -> Plan:
        fabric = build_fabric(text)
        return Plan(fabric, lay_out(fabric, site.model_copy(update=changes)), prices)

    def variants() -> Iterator[tuple[str, float, float]]:
        both = ours.bill, theirs.bill
        yield "as planned", both[0].usd(), both[1].usd()
        yield "switches alone", both[0].usd("switches"), both[1].usd("switches")
        for name, factor in _SWITCH_PRICES.items():
            ours_usd, theirs_usd = (bill.usd() + (factor - 1) * bill.usd("switches") for bill in both)
            yield name, ours_usd, theirs_usd
        with suppress(InputError):  # the user's price file may have no prices for fibre
            fibre = [planned(text, copper_reach_m=0).bill for text in (spec, other_spec)]
            yield "no copper", fibre[0].usd(), fibre[1].usd()
            ours_usd, theirs_usd = (bill.usd("switches", "switch transceivers") for bill in fibre)
            yield "no copper; switches and their transceivers alone", ours_usd, theirs_usd
        leaf = theirs.fabric.leaves[0]
        per_leaf = len(
            {far for far in map(theirs.fabric.far_node, theirs.fabric.ports_of[leaf]) if far < theirs.fabric.gpus}
        )
        for ratio in (2, 3):
            costs_usd = []
            for leaves in ({}, {"per_leaf": per_leaf}):  # more GPUs on each leaf, or as many with fewer uplinks
                with suppress(InputError):  # only a fat-tree has these settings, and only some ratios fit it
                    costs_usd.append(planned(_changed_spec(other_spec, oversubscription=ratio, **leaves)).bill.usd())
            if costs_usd:
                yield f"the other oversubscribed {ratio}:1", both[0].usd(), min(costs_usd)
        for name, gpus in (("half", ours.fabric.gpus // 2), ("a quarter", ours.fabric.gpus // 4)):
            with suppress(InputError):
                ours_usd, theirs_usd = (
                    planned(_changed_spec(text, gpus=gpus)).bill.usd() for text in (spec, other_spec)
                )
                yield f"{name} as many GPUs", ours_usd, theirs_usd

    ours, theirs = planned(spec), planned(other_spec)
    if theirs.fabric.gpus != ours.fabric.gpus:
        raise InputError(
            f"--against {other_spec} has {theirs.fabric.gpus:,} GPUs, not {ours.fabric.gpus:,}; give both the same gpus"
        )
    rows = [_row(*variant) for variant in variants()]
    port_bps = [sum(map(p.fabric.capacity_bps, p.fabric.boxed_switches)) / p.fabric.gpus for p in (ours, theirs)]
    return {
        "spec": other_spec,
        "saving": rows[0]["saving"],
        "switch_bps_per_gpu": port_bps,
        "kinds": [
            _row(kind, ours.bill.usd(kind), theirs.bill.usd(kind))
            | {"counts": [ours.bill.count(kind), theirs.bill.count(kind)]}
            for kind in KINDS
        ],
        "variants": rows,
        "finding": _finding(rows, port_bps),
    }


def _changed_spec(spec: str, **changes: object) -> str:
    settings = spec_settings(spec.lower()) | changes
    return ",".join([str(settings.pop("type")), *(f"{key}={value}" for key, value in settings.items())])


def _row(name: str, ours_usd: float, theirs_usd: float) -> dict[str, Any]:
    saving = 1 - ours_usd / theirs_usd if theirs_usd else None
    return {"name": name, "usd": [round(ours_usd, 2), round(theirs_usd, 2)], "saving": saving}


def _finding(rows: list[dict[str, Any]], port_bps: list[float]) -> str:
    saving = rows[0]["saving"] or 0.0
    finding = (
        f"In a new hall, this fabric costs {abs(saving):.1%} {'less' if saving >= 0 else 'more'}. For each GPU it uses "
        f"{port_bps[0] / 1e9:,.0f} Gb/s of switch ports, against {port_bps[1] / 1e9:,.0f}."
    )
    for words, least, most in (("It saves 30% or more", _A_THIRD, 2), ("It saves nothing", -float("inf"), 1e-9)):
        if names := [f"({row['name']})" for row in rows if row["saving"] is not None and least <= row["saving"] < most]:
            finding += f" {words} in {'every case below' if len(names) == len(rows) else f'the cases {listed(names)}'}."
    return finding
