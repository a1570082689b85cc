"""Takes a spec to a plan folder. Everything is worked out before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from scenarios import provenance
from scenarios.fabric_facts import fabric_facts
from scenarios.files import check_destination, folder_name, staged, write_json, write_text
from scenarios.planning import folder as files
from scenarios.planning.against import compare_plans
from scenarios.planning.migration import Migration
from scenarios.report.plan import write_plan_pages
from testbed.errors import InputError, located
from testbed.fabric import Fabric
from testbed.fabrics import build_fabric
from testbed.planning.addressing import DEFAULT_PREFIX, assign, parse_prefix
from testbed.planning.bill import KINDS
from testbed.planning.layout import lay_out
from testbed.planning.plan import Plan
from testbed.planning.prices import SHIPPED, Prices
from testbed.planning.site import Site
from testbed.settings import validate
from testbed.textfile import read_text
from testbed.yamlfile import MAX_CHARACTERS, read_settings


@dataclass(frozen=True)
class Wishes:
    prices: Path | None = None
    site: Path | None = None
    settings: Mapping[str, object] = field(default_factory=dict)  # of the site
    prefix: str = DEFAULT_PREFIX
    against: str | None = None
    old: str | None = None  # a spec, or a plan folder
    stages: int = 4


def make_plan(spec: str, out: Path | None, overwrite: bool, wishes: Wishes) -> dict[str, Any]:
    fabric, prefix = build_fabric(spec), parse_prefix(wishes.prefix)
    out = out or Path("plans", folder_name(spec))
    if check_destination(out, "plan.json", overwrite):
        files.read_plan(out)
    if wishes.stages < 1:
        raise InputError("a migration needs at least one stage")
    price_file = wishes.prices or SHIPPED
    prices, site = read_settings(Prices, price_file, "a price file"), _site(wishes)
    migration = Migration(_old_plan(wishes, site, prices), fabric, wishes.stages) if wishes.old else None
    plan = migration.new if migration else Plan(fabric, lay_out(fabric, site), prices)
    addresses = assign(fabric, prefix) if _routes_ip(fabric) else None
    summary = {
        "format": files.FORMAT,
        "version": provenance.package_version(),
        "spec": spec,
        "folder": str(out),
        **_figures(plan),
        "prefix": str(prefix) if addresses else None,
        "against": compare_plans(plan, spec, wishes.against) if wishes.against else None,
        "migration": {"from": wishes.old, **migration.summary()} if migration else None,
    }
    with staged(out, files.ENTRIES) as folder:
        write_text(folder / "prices.yaml", read_text(price_file, MAX_CHARACTERS, "a price file"))
        write_text(folder / "site.yaml", yaml.safe_dump(summary["site"], sort_keys=False))
        files.write_tables(folder, plan)
        if addresses:
            files.write_network(folder, fabric, addresses)
        if migration:
            files.write_migration(folder, migration)
        stored = write_json(folder / "plan.json", summary)
        write_plan_pages(folder, stored, plan.layout)
    return stored


def _routes_ip(fabric: Fabric) -> bool:
    return not fabric.switchless and not fabric.kind.startswith("scale-")


def _site(wishes: Wishes) -> Site:
    given = read_settings(Site, wishes.site, "a site file").model_dump() if wishes.site else {}
    with located("--set"):
        return validate(
            Site, given | {key.lower().removeprefix("site."): value for key, value in wishes.settings.items()}
        )


def _old_plan(wishes: Wishes, site: Site, prices: Prices) -> Plan:
    with located("--from"):
        if not (folder := Path(wishes.old or "")).joinpath("plan.json").is_file():
            fabric = build_fabric(wishes.old or "")
            return Plan(fabric, lay_out(fabric, site), prices)
        if wishes.site or wishes.settings:
            raise InputError(f"{folder} has its own site, which the new plan shares; leave out --site and --set")
        fabric = files.read_fabric(folder)
        return Plan(fabric, files.read_layout(folder, fabric), prices)


def _figures(plan: Plan) -> dict[str, Any]:
    fabric, bill, layout = plan.fabric, plan.bill, plan.layout
    facts = fabric_facts(fabric, with_distances=False)
    return {
        **{key: facts[key] for key in ("type", "gpus", "gpus_per_server", "nic_bps", "spare_ports", "switch_groups")},
        "switches": bill.count("switches"),
        "cables": len(plan.runs),
        "copper": bill.count("copper"),
        "fibre": bill.count("fibre"),
        "transceivers": bill.count("switch transceivers", "NIC transceivers"),
        "breakouts": bill.count("breakouts"),
        "cost_usd": {"switches": bill.usd("switches"), "optics": bill.usd(*KINDS[1:]), "total": bill.usd()},
        "bill": [line._asdict() | {"usd": round(line.usd, 2)} for line in bill.lines],
        "racks": len({spot.rack for spot in layout.spots.values()}),
        "racks_per_row": layout.racks_per_row,
        "kw": round(sum(spot.kw for spot in layout.spots.values()), 3),
        "longest_cable_m": max(run.length_m for run in plan.runs),
        "site": layout.site.model_dump(),
    }
