from pathlib import Path
from typing import Annotated

import typer

from zcube.commands.options import JsonOption
from zcube.commands.terminal import TerminalProgress, print_json

lab = typer.Typer(help="Five graded labs for a course.\n\nExample: zcube lab start wiring lab1", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(help="A lab's name or number.")]


@lab.command("list")
def list_labs(as_json: JsonOption = False) -> None:
    """List the labs.

    Example: zcube lab list
    """
    from zcube.teaching.catalogue import LABS

    numbered = enumerate(LABS.values(), 1)
    if as_json:
        keys = ("name", "title", "files", "needs_root")
        labs = [{"number": number} | {key: getattr(entry, key) for key in keys} for number, entry in numbered]
        print_json({"labs": labs})
    else:
        for number, entry in numbered:
            remark = " (real packets)" if entry.needs_root else ""
            print(f"{number}  {entry.name:<11} {entry.title}{remark}")


@lab.command()
def start(
    name: _Name, folder: Annotated[Path, typer.Argument(help="A new folder.")], as_json: JsonOption = False
) -> None:
    """Copy a lab's handout and starter files into a folder.

    Example: zcube lab start wiring lab1
    """
    from zcube.teaching import catalogue

    found = catalogue.find_lab(name)
    files = catalogue.start(found, folder)
    if as_json:
        print_json({"lab": found.name, "folder": str(folder), "files": files})
    else:
        print(f"Read {folder / 'README.md'}, and edit {', '.join(found.files)}.")


@lab.command()
def check(
    name: _Name,
    folder: Annotated[Path, typer.Argument(help="One submission, or a folder with a folder for each student.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The CSV of grades; for a class, grades.csv in its folder if not given."),
    ] = None,
    timeout: Annotated[
        int | None,
        typer.Option(min=1, metavar="SECONDS", help="The limit for each submission: 60, or 300 with real packets."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Grade submissions, with hints. Exits 1 if any check fails. This runs students' code: do it in the VM.

    Example: zcube lab check wiring lab1
    """
    from zcube.teaching.catalogue import find_lab
    from zcube.teaching.grader import grade_folder

    found = find_lab(name)
    result = grade_folder(found, folder, out, timeout or (300 if found.needs_root else 60), TerminalProgress())
    if as_json:
        print_json(result)
    elif "submissions" in result:
        passes = [submission["passed"] for submission in result["submissions"]]
        print(f"{sum(passes)} of {len(passes)} passed: {result['csv']}")
    else:
        for outcome in result["checks"]:
            print(f"pass  {outcome['name']}" if outcome["passed"] else f"FAIL  {outcome['name']}: {outcome['hint']}")
        print(f"{result['score']} of {result['out_of']}")
    if not result["passed"]:
        raise typer.Exit(1)
