from pathlib import Path
from typing import Annotated

import typer

from zcube import api
from zcube.commands.options import JsonOption, PlanArgument, PluginOption
from zcube.commands.terminal import print_json
from zcube.testbed.io.wording import counted, some


def verify(
    plan_dir: PlanArgument,
    observed: Annotated[
        Path | None,
        typer.Argument(help="A folder with an LLDP dump for each device, a CSV of cables, or ibnetdiscover's output."),
    ] = None,
    aliases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV of alias,port; the folder's aliases.csv if not given.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Emulate the plan, and let the controller check it.")] = False,
    miswire: Annotated[int, typer.Option(min=0, max=1000, metavar="N", help="With --live: make N mistakes.")] = 0,
    seed: Annotated[int, typer.Option(min=0, help="The random seed for --miswire.")] = 1,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare the cabling that LLDP has heard with a plan, and say how to fix it. Exits 1 on faults.

    Example: zcube verify plans/hall-a dumps/
    """
    found = api.verify(plan_dir, observed, aliases=aliases, live=live, miswire=miswire, seed=seed)
    faults = found["faults"]
    if as_json:
        print_json(found)
    else:
        for number, fault in enumerate(faults, 1):
            print(
                _printable(f"{number}. {fault['kind']}: {fault['problem']}"),
                _printable(f"   Fix: {fault['fix']}"),
                sep="\n",
            )
        moves = f"; {counted(found['moves'], 'move')}, in this order" if found["moves"] else ""
        print(
            f"{found['confirmed']:,} of {found['cables']:,} cables are as planned.",
            f"{counted(len(faults), 'fault')}{moves}.",
        )
        for reason, count in found["ignored_because"].items():
            print(f"Ignored: {counted(count, 'neighbour')} {reason}.")
        if found["unknown_dumps"]:
            print(_printable(f"Not in the plan: {some(found['unknown_dumps'])}."))
        if unknown := found["unknown_names"]:
            print(
                _printable(
                    f"The plan has no {some(unknown, 3)}. If those are only other names, move nothing: give --aliases."
                )
            )
        elif found["port_names"] and found["moves"] > found["confirmed"]:
            print("Most cables seem wrong. If the ports' names were misread, move nothing: give --aliases.")
    if faults:
        raise typer.Exit(1)


def _printable(text: str) -> str:
    """Replaces control characters, because an LLDP neighbour can put any character into its name."""
    return "".join(character if character.isprintable() else "?" for character in text)
