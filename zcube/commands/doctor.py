from typing import Annotated

import typer

from zcube.commands.options import JsonOption
from zcube.commands.terminal import print_json


def doctor(
    engine: Annotated[str, typer.Option(help="The engine to check: ovs or linux.")] = "ovs", as_json: JsonOption = False
) -> None:
    """Check this machine, measure a shaped link and what the machine can carry, and say what to fix.

    Example: zcube doctor
    """
    from zcube.engines.emulated.doctor import run_checks
    from zcube.engines.registry import find_emulated_engine

    checks = []
    for check in run_checks(find_emulated_engine(engine)):
        checks.append(check)
        if not as_json:
            print(f"{check.status:<8}{check.name:<13}{check.detail}".rstrip(), flush=True)
    healthy = all(check.status == "ok" for check in checks)
    if as_json:
        print_json({"engine": engine, "ok": healthy, "checks": [check._asdict() for check in checks]})
    raise typer.Exit(0 if healthy else 3)
