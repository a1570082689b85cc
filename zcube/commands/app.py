"""The `zcube` command's sub-commands and its own options."""

from typing import Annotated

import typer

from zcube.commands import (
    attach,
    capacity,
    claims,
    compare,
    controller,
    doctor,
    export,
    fabric,
    inspect,
    lab,
    plan,
    prove,
    report,
    rerun,
    route,
    run,
    schema,
    search,
    shell,
    sweep,
    validate,
    verify,
    view,
)

app = typer.Typer(
    help="ZCube against rail-optimised fat-trees, on real Linux networking.\n\nExample: zcube run kv-burst",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in (
    run,
    sweep,
    search,
    capacity,
    validate,
    claims,
    report,
    view,
    compare,
    rerun,
    inspect,
    fabric,
    route,
    plan,
    prove,
    verify,
    export,
    shell,
    controller,
    schema,
    doctor,
):
    app.command()(getattr(module, module.__name__.rpartition(".")[2]))
app.command(context_settings={"allow_interspersed_args": False})(attach.attach)  # later options are the program's
app.add_typer(lab.lab, name="lab")


def _print_version(wanted: bool) -> None:
    if wanted:
        from zcube.results.provenance import package_version

        print(f"zcube-testbed {package_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with errors. Allowed anywhere.")] = False,
) -> None:
    pass
