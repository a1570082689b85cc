from testbed.units import format_rate
from zcube import api
from zcube.options import JsonOption, SpecArgument
from zcube.terminal import print_json


def fabric(spec: SpecArgument, as_json: JsonOption = False) -> None:
    """Show a fabric's switches, cables and path lengths. Needs no root.

    Example: zcube fabric zcube,gpus=32,per_switch=8
    """
    facts = api.fabric(spec)
    if as_json:
        print_json(facts)
        return
    print(
        f"{facts['type']}: {facts['gpus']:,} GPUs with {format_rate(facts['nic_bps'])} NICs, "
        f"{facts['gpus_per_server']} to a server; {facts['policy']} routing"
    )
    print(f"{facts['switches']:,} switches")
    for group in facts["switch_groups"]:
        print(
            f"  {group['count']:,} {group['role']}: {group['ports']} ports in use, {format_rate(group['capacity_bps'])}"
        )
    print(f"{facts['links']:,} links")
    for group in facts["link_groups"]:
        print(f"  {group['count']:,} {group['between']} at {format_rate(group['rate_bps'])}")
    print(f"Shortest paths: {facts['mean_path_links']:.5f} links on average; most switches: {facts['max_switch_hops']}")
