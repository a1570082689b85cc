"""What the commands show. Results go to standard output; progress and messages to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Table
from rich.text import Text

from zcube.progress import Progress
from zcube.reports import comparison
from zcube.reports.cells import TextTable
from zcube.traffic.workloads.moe.report import study_sections

_COLOURS = {"faithful": "green", "degraded": "bold red", "cut short": "bold red", "deadlock": "bold red"}


def console(stderr: bool = False) -> Console:
    """Users' names are printed as they are, and into a pipe no line is wrapped."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 10_000)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In a narrow terminal, only the first column gives way."""
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 2 if console().width >= 90 else 1))
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console().print(table)


def print_sections(sections: Iterable[tuple[str, str, Sequence[TextTable]]]) -> None:
    out = console()
    for title, finding, grids in sections:
        out.print(f"\n{title}", style="bold")
        for grid in grids:
            print_table(*grid)
            out.print()
        out.print(finding)


def print_comparison(summary: dict[str, Any]) -> None:
    out = console()
    out.print(f"\n{summary['scenario']}: {comparison.engine_line(summary)}", style="bold")
    if warning := comparison.unfinished_warning(summary):
        out.print(warning, style="red")
    for case, result in summary["cases"].items():
        out.print(f"\n{comparison.case_title(summary, case)}", style="bold")
        for grid in comparison.grids(summary, case):
            print_table(*grid)
            out.print()
        out.print(result["finding"], style="bold")
        for label, figures in comparison.case_fabrics(summary, case).items():
            out.print(f"- {label} ({comparison.set_up(summary['fabrics'][label])}): {figures['explanation']}")
        for warning in comparison.warnings(summary, case):
            out.print(warning, style="red")
        for note in comparison.notes(summary, case):
            out.print(note, style="dim")
    if study := summary.get("study"):
        print_sections(study_sections(study))


class TerminalProgress(Progress):
    """A bar on a terminal; in a log, a line as each fabric begins and one as it ends."""

    def __init__(self) -> None:
        self._console = console(stderr=True)

    def note(self, message: str) -> None:
        self._console.print(message)

    def begin(self, title: str, count: int, what: str = "transfers") -> None:
        columns = (
            TextColumn("  {task.description:<24}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        self._bars = Bars(*columns, console=self._console, refresh_per_second=2)
        self._task = self._bars.add_task(f"{title} (starting)", total=count)
        self._title = title
        if not self._console.is_terminal:
            self.note(f"  {title}: {count:,} {what}")
        self._bars.start()

    def advance(self, finished: int) -> None:
        self._bars.update(self._task, completed=finished, description=self._title)

    def end(self) -> None:
        self._bars.stop()
