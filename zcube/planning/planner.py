"""Turns a fabric's spec into a plan folder. Everything is worked out before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import yaml

from zcube.planning import folder as files
from zcube.planning.cost_comparison import compare_plans
from zcube.planning.design.addressing import DEFAULT_PREFIX, Addresses, assign, parse_prefix
from zcube.planning.design.bill import KINDS
from zcube.planning.design.layout import lay_out
from zcube.planning.design.plan import Plan
from zcube.planning.design.port_names import generic_names_warning
from zcube.planning.design.prices import SHIPPED, Prices
from zcube.planning.design.recorded import planned_fabric
from zcube.planning.design.site import SOFTWARE_SETTINGS, Site
from zcube.planning.fabric_facts import fabric_facts
from zcube.planning.migration import Migration
from zcube.planning.page import write_plan_pages
from zcube.results import provenance
from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics import SHAPES, build_fabric, files_in_spec
from zcube.testbed.io.output import folder_name, write_json, write_text
from zcube.testbed.io.output_folder import OutputFolder, output_folder
from zcube.testbed.io.remarks import remark, remarks_so_far
from zcube.testbed.io.settings import validate
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.yamlfile import MAX_CHARACTERS, read_settings
from zcube.testbed.model.fabric import Fabric


@dataclass(frozen=True)
class PlanOptions:
    prices: Path | None = None
    site: Path | None = None
    settings: Mapping[str, object] = field(default_factory=dict)  # changes to the site's settings
    prefix: str | None = None  # if not given, the old plan's prefix or the default
    against: str | None = None
    old: str | None = None  # the fabric to migrate from: a spec, or a plan folder
    stages: int = 4


def make_plan(spec: str, out: Path | None, overwrite: bool, options: PlanOptions) -> dict[str, Any]:
    fabric = build_fabric(spec)
    path = out or Path("plans", folder_name(spec))
    # The folder's own prices.yaml and site.yaml may have been edited to make this plan. They then stay as they are.
    reused = {"prices.yaml": options.prices, "site.yaml": None if options.settings else options.site}
    kept = {name: file for name, file in reused.items() if file and file.resolve() == path.resolve() / name}
    inputs = [file for file in _input_files(spec, options) if file not in kept.values()]
    with output_folder(path, "plan.json", inputs) as output:
        if output.holds_earlier_output(overwrite):
            output.replaces(name for name in files.stored_files(path) if name not in kept)
        stored = _write_plan(spec, fabric, options, output)
        for name in kept:
            (output.draft / name).unlink()
        output.publish()
    return stored


def _input_files(spec: str, options: PlanOptions) -> list[Path]:
    in_specs = [file for text in (spec, options.against, options.old) if text for file in files_in_spec(text)]
    given = [options.prices, options.site, Path(options.old, "plan.json") if options.old else None]
    return [*in_specs, *(file for file in given if file)]


def _write_plan(spec: str, fabric: Fabric, options: PlanOptions, output: OutputFolder) -> dict[str, Any]:
    if options.stages < 1:
        raise InputError("a migration needs at least one stage; give --stages 1 or more")
    price_file = options.prices or SHIPPED
    prices, site = read_settings(Prices, price_file, "a price file"), _site(options)
    old_plan, old_summary = _old_plan(options, site, prices) if options.old else (None, {})
    if old_plan:
        site = _site(options, old_plan.layout.site)
    migration = Migration(old_plan, fabric, options.stages, site) if old_plan else None
    plan = migration.new if migration else Plan(fabric, lay_out(fabric, site), prices)
    addresses, renumbered = _addresses(fabric, options, old_plan, old_summary) if _routes_ip(fabric) else (None, 0)
    if addresses and (warning := generic_names_warning(fabric, site)):
        remark(warning)
    summary = {
        "format": files.FORMAT,
        "version": provenance.package_version(),
        "spec": spec,
        "folder": str(output.path),
        **_totals(plan),
        "prefix": addresses and str(addresses.prefix),
        "addresses": addresses and [str(IPv4Address(addresses.used[end])) for end in (0, -1)],
        "against": compare_plans(spec, options.against, plan.layout.site, prices) if options.against else None,
        "migration": {"from": options.old, **migration.summary(), "gpus_renumbered": renumbered} if migration else None,
        "remarks": remarks_so_far(),
    }
    folder = output.draft
    write_text(folder / "prices.yaml", read_text(price_file, MAX_CHARACTERS, "a price file"))
    write_text(folder / "site.yaml", yaml.safe_dump(summary["site"], sort_keys=False))
    files.write_tables(folder, plan)
    if addresses:
        files.write_network(folder, plan, addresses)
    if migration:
        files.write_migration(folder, migration)
    stored = write_json(folder / "plan.json", summary)
    write_plan_pages(folder, stored, plan.layout)
    return stored


def _addresses(
    fabric: Fabric, options: PlanOptions, old_plan: Plan | None, old_summary: dict[str, Any]
) -> tuple[Addresses, int]:
    """Returns the new fabric's addresses, and the number of GPUs whose addresses change.

    Unless every GPU can keep its addresses, the two fabrics share none, because they run side by side.
    """
    prefix = parse_prefix(options.prefix or old_summary.get("prefix") or DEFAULT_PREFIX)
    if not old_plan or not _routes_ip(old := old_plan.fabric):
        return assign(fabric, prefix), 0
    old_prefix = parse_prefix(old_summary.get("prefix") or str(prefix))
    before_old = range(int(IPv4Address(old_summary["addresses"][0]))) if old_summary.get("addresses") else range(0)
    old_addresses, shared = assign(old, old_prefix, before_old), range(min(old.gpus, fabric.gpus))

    def renumbered(addresses: Addresses) -> int:
        return sum(
            [addresses.of_port[port] for port in fabric.ports_of[gpu]]
            != [old_addresses.of_port[port] for port in old.ports_of[gpu]]
            for gpu in shared
        )

    if prefix == old_prefix and not renumbered(unchanged := assign(fabric, prefix, before_old)):
        return unchanged, 0
    separate = assign(fabric, prefix, old_addresses.used)
    return separate, renumbered(separate)


def _routes_ip(fabric: Fabric) -> bool:
    return not fabric.switchless and fabric.kind not in ("scale-up", "scale-out")


def _site(options: PlanOptions, default: Site | None = None) -> Site:
    given = read_settings(Site, options.site, "a site file") if options.site else default or Site()
    with located("--set"):
        return validate(Site, given.model_dump() | _site_changes(options))


def _site_changes(options: PlanOptions) -> dict[str, object]:
    return {key.lower().removeprefix("site."): value for key, value in options.settings.items()}


def _old_plan(options: PlanOptions, site: Site, prices: Prices) -> tuple[Plan, dict[str, Any]]:
    """Returns the plan to migrate from, and its plan.json. The latter is empty if `--from` is a spec."""
    with located("--from"):
        folder = Path(options.old or "")
        if not folder.is_dir() and (str(folder).partition(",")[0].lower() in SHAPES or "/" not in (options.old or "")):
            fabric = build_fabric(options.old or "")
            return Plan(fabric, lay_out(fabric, site), prices), {}
        if options.site or _site_changes(options).keys() - set(SOFTWARE_SETTINGS):
            raise InputError(
                f"{folder} has its own site, which the new plan shares; leave out --site, "
                f"and --set only {', '.join(SOFTWARE_SETTINGS)}"
            )
        summary = files.read_plan(folder)
        fabric = planned_fabric(folder, summary)
        files.check_cables_unchanged(folder, fabric)
        return Plan(fabric, files.read_layout(folder, summary, fabric), prices), summary


def _totals(plan: Plan) -> dict[str, Any]:
    fabric, bill, layout = plan.fabric, plan.bill, plan.layout
    facts = fabric_facts(fabric, with_distances=False)
    return {
        "oversubscription": facts["oversubscription"],
        **{key: facts[key] for key in ("type", "gpus", "gpus_per_server", "nic_bps", "spare_ports", "switch_groups")},
        "switches": bill.count("switches"),
        "cables": len(plan.runs),
        "copper": bill.count("copper"),
        "fibre": bill.count("fibre"),
        "transceivers": bill.count("switch transceivers", "NIC transceivers"),
        "breakouts": bill.count("breakouts"),
        "cost_usd": {"switches": bill.usd("switches"), "optics": bill.usd(*KINDS[1:]), "total": bill.usd()},
        "bill": [line._asdict() | {"usd": round(line.usd, 2)} for line in bill.lines],
        "racks": len({position.rack for position in layout.positions.values()}),
        "racks_per_row": layout.racks_per_row,
        "kw": round(sum(position.kw for position in layout.positions.values()), 3),
        "longest_cable_m": max(run.length_m for run in plan.runs),
        "site": layout.site.model_dump(),
    }
