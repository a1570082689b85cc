from collections.abc import Iterator
from typing import Any

from zcube import api
from zcube.commands.options import JsonOption, PluginOption, SpecArgument
from zcube.commands.terminal import print_json
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.wording import counted


def fabric(spec: SpecArgument, plugin: PluginOption = None, as_json: JsonOption = False) -> None:
    """Show a fabric's switches, cables, oversubscription and path lengths. Needs no root.

    Example: zcube fabric zcube,gpus=32,per_switch=8
    """
    facts = api.fabric(spec)
    if as_json:
        print_json(facts)
    else:
        print(*fabric_lines(facts), sep="\n")


def fabric_lines(facts: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{facts['type']}: {facts['gpus']:,} GPUs with {format_rate(facts['nic_bps'])} NICs, "
        f"{facts['gpus_per_server']} to a server; {facts['policy']} routing"
    )
    yield counted(facts["switches"], "switch")
    for group in facts["switch_groups"]:
        fits = "in boxes of" if group["capacity_bps"] > 1.001 * group["switch_bps"] else "of"
        spare = (
            f"; {group['spare_ports']} spare at {format_rate(group['spare_port_bps'])}" if group["spare_ports"] else ""
        )
        yield (
            f"  {group['count']:,} {group['role']}: {counted(group['ports'], 'port')} in use, "
            f"{format_rate(group['capacity_bps'])} {fits} {format_rate(group['switch_bps'])}{spare}"
        )
    yield counted(facts["links"], "link")
    for group in facts["link_groups"]:
        yield f"  {group['count']:,} {group['between']} at {format_rate(group['rate_bps'])}"
    if ratio := facts["oversubscription"]:
        yield f"Oversubscription: {ratio:.3g}:1"
    if mean_links := facts["mean_path_links"]:
        yield f"Shortest paths: {mean_links:.5f} links on average; most switches: {facts['max_switch_hops']}"
