import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zcube.commands.options import JsonOption
from zcube.commands.terminal import TerminalProgress, print_json
from zcube.testbed.errors import InputError
from zcube.testbed.io.wording import counted, listed

if TYPE_CHECKING:
    from zcube.teaching.students import Student

lab = typer.Typer(
    help="The labs of a course, and their grading.\n\nExample: zcube lab start wiring lab1", no_args_is_help=True
)

_Name = Annotated[str, typer.Argument(help="A lab's name or number, or the folder of your own lab.")]
_NewFolder = Annotated[Path, typer.Argument(help="A new folder.")]
_StudentOption = Annotated[str | None, typer.Option(metavar="ID", help="The student whose own variant is meant.")]
_SECRET = typer.Option(metavar="FILE", help="The teacher's secret: a file with at least 16 characters of text.")
_ROSTER_HELP = "The class: Canvas's gradebook, Moodle's grading worksheet, or a CSV file with a column of IDs."
_RosterOption = Annotated[Path | None, typer.Option(metavar="FILE", help=_ROSTER_HELP)]
_IdColumnOption = Annotated[str | None, typer.Option(metavar="HEADING", help="The roster's column of students' IDs.")]


def _file_option(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@lab.command("list")
def list_labs(as_json: JsonOption = False) -> None:
    """List the labs.

    Example: zcube lab list
    """
    from zcube.teaching.catalogue import NAMES, built_in

    labs = [
        {"number": number, "name": name, "title": found.title, "files": found.hand_in, "needs_root": found.real_packets}
        for number, name in enumerate(NAMES, 1)
        for found in [built_in(name).settings]
    ]
    if as_json:
        print_json({"labs": labs})
        return
    for entry in labs:
        remark = " (real packets)" if entry["needs_root"] else ""
        print(f"{entry['number']}  {entry['name']:<11} {entry['title']}{remark}")


@lab.command()
def start(
    name: _Name,
    folder: _NewFolder,
    student: _StudentOption = None,
    code: Annotated[str | None, typer.Option("--code", metavar="CODE", help="The code from your teacher.")] = None,
    secret: Annotated[Path | None, _SECRET] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a lab's handout and starter files into a folder. Without --student, it is the shared practice variant.

    Example: zcube lab start wiring lab1 --student s1024
    """
    from zcube.teaching import catalogue, folders

    found, owner = catalogue.find_lab(name), _student(student, code, secret)
    files = folders.start(found, folder, owner)
    if as_json:
        print_json({"lab": found.name, "folder": str(folder), "files": files, "student": owner and owner.id})
        return
    print(f"Read {folder / 'README.md'}, and edit {', '.join(found.hand_in)}.")
    if owner and owner.has_practice_code:
        TerminalProgress().note("This variant is for practice. If your teacher gave you a code, add --code.")


@lab.command()
def check(
    name: _Name,
    folder: Annotated[
        Path, typer.Argument(help="One submission, a folder with one for each student, or a zip from Canvas or Moodle.")
    ],
    student: _StudentOption = None,
    secret: Annotated[Path | None, _SECRET] = None,
    roster: _RosterOption = None,
    id_column: _IdColumnOption = None,
    skip_late: Annotated[bool, typer.Option("--skip-late", help="Leave out files that were handed in late.")] = False,
    out: Annotated[Path | None, _file_option("The CSV of grades; for a class, grades.csv if not given.")] = None,
    gradebook: Annotated[Path | None, _file_option("The CSV to import; gradebook.csv if not given.")] = None,
    assignment: Annotated[str | None, typer.Option(metavar="TITLE", help="The assignment's name in Canvas.")] = None,
    gradescope: Annotated[Path | None, _file_option("Write one submission's results.json for Gradescope.")] = None,
    junit: Annotated[Path | None, _file_option("Write JUnit XML.")] = None,
    timeout: Annotated[
        int | None, typer.Option(min=1, metavar="SECONDS", help="The limit for each submission, if not the lab's own.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, max=256, metavar="N", help="Grade so many at once.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Grade submissions, with hints. Exits 1 if any check fails. This runs students' code: do it in the VM.

    Example: zcube lab check wiring submissions.zip --secret secret.txt --roster class.csv
    """
    from zcube.teaching.catalogue import find_lab
    from zcube.teaching.grading.grader import GradingOptions, grade
    from zcube.teaching.grading.outputs import Outputs

    outputs = Outputs(out, gradebook, gradescope, junit)
    options = GradingOptions(student, secret, roster, id_column, assignment, skip_late, timeout, jobs, outputs)
    result = grade(find_lab(name), folder, options, TerminalProgress())
    if as_json:
        print_json(result)
    else:
        print(*(_class_lines if "submissions" in result else _submission_lines)(result), sep="\n")
    if not result["passed"]:
        raise typer.Exit(1)


@lab.command()
def codes(
    roster: Annotated[Path, typer.Argument(help=_ROSTER_HELP)],
    secret: Annotated[Path, _SECRET],
    id_column: _IdColumnOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print, as CSV, the code with which each student starts their own labs. Give each student only their own.

    Example: zcube lab codes class.csv --secret secret.txt
    """
    from zcube.teaching.grading.roster import read_roster
    from zcube.teaching.students import read_secret, student_from_secret
    from zcube.testbed.io.output import csv_text

    text = read_secret(secret)
    rows = [
        (one.id, one.name, student_from_secret(one.id, text).code) for one in read_roster(roster, id_column).members
    ]
    header = ("student", "name", "code")
    if as_json:
        print_json({"students": [dict(zip(header, row, strict=True)) for row in rows]})
    else:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # a file in the system's code page could lose names
        print(csv_text([header, *rows]), end="")


@lab.command()
def key(
    name: _Name,
    folder: _NewFolder,
    secret: Annotated[Path, _SECRET],
    student: _StudentOption = None,
    roster: _RosterOption = None,
    id_column: _IdColumnOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the teacher's key: a folder for each student, with their handout and right answers.

    Example: zcube lab key wiring keys --secret secret.txt --roster class.csv
    """
    from zcube.teaching import catalogue, folders
    from zcube.teaching.grading.roster import read_roster
    from zcube.teaching.students import read_secret, student_from_secret

    if bool(student) == bool(roster):
        raise InputError("give either --student for one key, or --roster for a key for each student")
    found, text = catalogue.find_lab(name), read_secret(secret)
    ids = [member.id for member in read_roster(roster, id_column).members] if roster else [str(student)]
    keys = folders.write_keys(found, folder, [student_from_secret(one, text) for one in ids], TerminalProgress())
    if as_json:
        print_json({"lab": found.name, "folder": str(folder), "keys": keys})
    else:
        print(f"Wrote {counted(len(keys), 'key')} into {folder}.")


@lab.command()
def new(
    folder: _NewFolder,
    like: Annotated[str | None, typer.Option(metavar="LAB", help="Copy this lab, and not the small example.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a lab of your own. It works as it is, and is yours to edit.

    Example: zcube lab new my-lab
    """
    from zcube.teaching import catalogue, folders

    files = folders.new_lab(folder, catalogue.find_lab(like) if like else None)
    if as_json:
        print_json({"folder": str(folder), "files": files})
    else:
        print(f"{folder} has {listed(files)}. Give this folder in place of a lab's name.")


def _student(student_id: str | None, code: str | None, secret: Path | None) -> "Student | None":
    from zcube.teaching.students import read_secret, student_from_secret, student_with_code

    if code and secret:
        raise InputError("give --code or --secret, not both")
    if student_id is None:
        if code or secret:
            raise InputError(f"{'--code' if code else '--secret'} needs --student ID")
        return None
    if code:
        return student_with_code(student_id, code)
    return student_from_secret(student_id, read_secret(secret) if secret else "")


def _submission_lines(result: dict[str, Any]) -> list[str]:
    lines = [f"Note: {note}" for note in result["notes"]]
    for outcome in result["checks"]:
        points = "" if outcome["out_of"] == 1 else f" ({outcome['score']} of {outcome['out_of']})"
        title = f"{outcome['name']}{points}"
        lines.append(f"pass  {title}" if outcome["passed"] else f"FAIL  {title}: {outcome['hint']}")
    return [*lines, f"{result['score']} of {result['out_of']}"]


def _class_lines(result: dict[str, Any]) -> list[str]:
    passes = [submission["passed"] for submission in result["submissions"]]
    gradebook = [f"To import: {result['gradebook']}"] if "gradebook" in result else []
    return [*result["warnings"], *gradebook, f"{sum(passes)} of {len(passes)} passed: {result['csv']}"]
