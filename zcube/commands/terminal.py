"""What the commands show. Results go to standard output; progress and messages to standard error."""

import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Table
from rich.text import Text

from zcube.commands.status import StatusLine
from zcube.progress import Progress
from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import counted

if TYPE_CHECKING:
    from zcube.results.summary import Summary

_COLOURS = {"faithful": "green", "degraded": "bold red", "cut short": "bold red", "deadlock": "bold red"}


def console(stderr: bool = False) -> Console:
    """Return a console that prints text literally, without markup, and wraps lines only on a terminal."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 10_000)


@contextmanager
def ending_with_ctrl_c() -> Iterator[None]:
    """For a server, whose usual end is Ctrl-C. It then ends the block, and is no error."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, usual)


def print_json(value: object) -> None:
    """Text in any script is printed as it is, unless the output's encoding might lack its characters."""
    print(json.dumps(value, indent=2, ensure_ascii=(sys.stdout.encoding or "").lower() != "utf-8"))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. In a narrow terminal, only the first column is wrapped."""
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 2 if console().width >= 90 else 1))
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(cell, _COLOURS.get(cell.partition(" ±")[0], "")) for cell in row))
    console().print(table)


def print_sections(sections: Iterable[tuple[str, str, Sequence[TextTable]]]) -> None:
    out = console()
    for title, finding, tables in sections:
        out.print(f"\n{title}", style="bold")
        for table in tables:
            print_table(*table)
            out.print()
        out.print(finding)


def print_comparison(summary: "Summary") -> None:
    from zcube.analysis.warnings import unfinished_warning  # these are slow to load for `zcube --help`
    from zcube.reports.comparison import case_text, engine_line, fabric_settings, study_section

    out = console()
    out.print(f"\n{summary.scenario}: {engine_line(summary)}", style="bold")
    if warning := unfinished_warning(summary):
        out.print(warning, style="red")
    for case in summary.cases:
        text = case_text(summary, case)
        out.print(f"\n{text.title}", style="bold")
        for part in text.workloads:
            if len(text.workloads) > 1:
                out.print(part.prefix + part.section.title)
            for table in part.section.tables:
                print_table(*table)
                out.print()
        out.print(text.finding, style="bold")
        for label, run in text.runs.items():
            out.print(f"- {label} ({fabric_settings(summary.fabrics[label])}): {run.explanation}")
        for warning in text.warnings:
            out.print(warning, style="red")
        for note in (*(part.prefix + note for part in text.workloads for note in part.notes), *text.notes):
            out.print(note, style="dim")
    if study := study_section(summary):
        print_sections([study.topic])


class TerminalProgress(Progress):
    """Shows a progress bar on a terminal. In a log, it prints one line when a task begins and one when it ends."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._status = StatusLine(self._console)

    def note(self, message: str) -> None:
        self._status.make_way()
        self._console.print(message)

    @contextmanager
    def showing_status(self, text: str) -> Iterator[None]:
        stopped = threading.Event()
        thread = threading.Thread(target=self._status.run_until, args=(stopped,), daemon=True)
        self.status(lambda: text)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
            self._status.make_way()

    def status(self, describe: Callable[[], str]) -> None:
        self._status.describe = describe

    def begin(self, title: str, count: int, what: str = "transfer") -> None:
        self._status.describe = None  # the bar takes its place
        self._status.make_way()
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
            self.note(f"  {title}: {counted(count, what)}")
        self._bars.start()

    def advance(self, finished: int) -> None:
        self._bars.update(self._task, completed=finished, description=self._title)

    def end(self) -> None:
        self._bars.stop()
