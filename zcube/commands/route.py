from typing import Annotated

import typer

from zcube import api
from zcube.commands.options import JsonOption, PluginOption, PolicyOption, SpecArgument
from zcube.commands.terminal import print_json


def route(
    spec: SpecArgument,
    src: Annotated[str, typer.Argument(help="The sending GPU: g3, or 3.")],
    dst: Annotated[str, typer.Argument(help="The receiving GPU.")],
    policy: PolicyOption = None,
    down: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Take out a switch (leaf1), port (g0-eth1) or link (leaf1-leaf2). Repeatable."
        ),
    ] = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the paths that transfers between two GPUs can take. Needs no root.

    Example: zcube route zcube,gpus=32,per_switch=8 g0 g21
    """
    from zcube.controllers.policies.registry import POLICIES

    facts = api.route(spec, src, dst, policy=policy, down=down or ())
    if as_json:
        print_json(facts)
    elif facts["nvlink"]:
        print(f"{facts['src']} and {facts['dst']} share a server: they talk over NVLink, not over the fabric.")
    elif not facts["paths"]:
        print(f"{facts['src']} and {facts['dst']} are cut off from each other.")
    else:
        relay = f", over NVLink as far as {facts['relay']}" if facts["relay"] else ""
        what = "chooses among these paths" if POLICIES.plugin(facts["policy"]) else "routing"
        print(f"{facts['policy']} {what} from {facts['src']} to {facts['dst']}{relay}:")
        for path, links in zip(facts["paths"], facts["links"], strict=True):
            ports = ", ".join(f"{link['from']}-eth{link['from_port']}" for link in links)
            print(f"  {' → '.join(path)}  (out of {ports})")
