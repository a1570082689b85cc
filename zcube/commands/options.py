"""Arguments and options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from zcube.testbed.errors import InputError
from zcube.testbed.io.remarks import remark

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
PolicyOption = Annotated[
    str | None,
    typer.Option(help="two-path, shortest, dimension-order, ecmp, static, spray, adaptive, detour, or a plug-in's."),
]
SpecArgument = Annotated[
    str, typer.Argument(help="A fabric, such as zcube,gpus=32,per_switch=8 or roft,gpus=32,per_leaf=4.")
]
PlanArgument = Annotated[Path, typer.Argument(help="A folder that `zcube plan` wrote.")]
TrustOption = Annotated[bool, typer.Option("--trust", help="Let a workload of type program run its command.")]
EngineOption = Annotated[str | None, typer.Option(help="ovs (the default), linux, or the models roce and fluid.")]
FabricOption = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Run only this fabric. Repeatable.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in --out.")]
JobsOption = Annotated[
    int | None, typer.Option(min=1, max=256, help="Processes for fluid and roce; one for each core if not given.")
]
PoliciesOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[LABEL=]POLICY",
        help="Route every fabric, or one, by a named policy or by your own FILE.py:FUNCTION. Repeatable.",
    ),
]
LiveOption = Annotated[bool, typer.Option("--live", help="Show it in a browser as it happens, at the printed address.")]
LivePortOption = Annotated[
    int | None,
    typer.Option(metavar="PORT", min=0, max=65535, help="The live view's port; 8765, or any free one, if not given."),
]
DaskOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]


def _load_plugins(context: typer.Context, files: list[Path] | None) -> list[Path] | None:
    """Their names are known until the command ends."""
    if files and not context.resilient_parsing:
        from zcube.testbed.plugins.registry import using_plugins

        context.with_resource(using_plugins(files))
    return files


PluginOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        callback=_load_plugins,
        help="Run this Python file, which adds topologies, policies, schedulers or workloads. Repeatable.",
    ),
]


def policies_by_label(given: Iterable[str] | None) -> dict[str, str]:
    """Parse the arguments of `PoliciesOption`. The label is empty for all fabrics."""
    return {label: policy for label, _, policy in (entry.rpartition("=") for entry in given or ())}


def pairs(option: str, given: Iterable[str] | None, example: str) -> dict[str, str]:
    """Parse the KEY=VALUE arguments of a repeatable option. `option` and `example` go into the error message."""
    found: dict[str, str] = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} {pair}: expected KEY=VALUE, like {example}")
        key, value = key.strip(), value.strip()
        for earlier in [known for known in found if known.lower() == key.lower()]:
            if found.pop(earlier) != value:
                remark(f"{option} {key} is given twice; the last value, {value}, is used.")
        found[key] = value
    return found
