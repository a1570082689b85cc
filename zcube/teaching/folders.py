"""Writes the folders of the course: a student's lab, the teacher's keys, and a new lab to edit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from zcube.progress import Progress
from zcube.teaching.lab import HANDOUT, SETTINGS, Lab, files_under
from zcube.teaching.record import stamped, write_record
from zcube.teaching.students import Student
from zcube.testbed.errors import InputError
from zcube.testbed.io.output import folder_name, make_directory, write_bytes, write_text
from zcube.testbed.io.output_folder import output_folder
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.yamlfile import MAX_CHARACTERS

_TEMPLATE = Path(__file__).with_name("template")
_STAMPED_SUFFIXES = (".py", ".yaml", ".yml")


def start(lab: Lab, folder: Path, student: Student | None) -> list[str]:
    """Returns the names in the new folder."""
    with _new_folder(folder, HANDOUT) as draft:
        variant = lab.variant(lab.seed(student))
        lab.write_starter(variant, student, draft)
        lab.write_handout(variant, student, draft)
        _stamp(lab, draft, student, is_starter=True)
        write_record(draft, lab.name, student, lab.hand_in)
    return _names_in(folder)


def write_keys(lab: Lab, folder: Path, students: Sequence[Student], progress: Progress) -> dict[str, str]:
    """Writes a folder for each student, with their handout and right answers. Returns each one's name, by ID."""
    names: dict[str, str] = {}
    with _new_folder(folder, HANDOUT) as draft:
        progress.begin("Keys", len(students), "student")
        try:
            for student in students:
                name = folder_name(student.id)
                if name.casefold() in map(str.casefold, names.values()):
                    name += f"-{len(names) + 1}"
                names[student.id], variant = name, lab.variant(lab.seed(student))
                lab.write_key(variant, student, draft / name)
                lab.write_handout(variant, student, draft / name)
                _stamp(lab, draft / name, student, is_starter=False)
                progress.advance(len(names))
        finally:
            progress.end()
    return names


def new_lab(folder: Path, like: Lab | None) -> list[str]:
    """Copies a small working lab, or `like`, and names it after the folder. Returns the names in the folder."""
    source = like.folder if like else _TEMPLATE
    with _new_folder(folder, SETTINGS) as draft:
        for file in files_under(source):
            make_directory((target := draft / file.relative_to(source)).parent)
            write_bytes(target, file.read_bytes())
        lines = read_text(source / SETTINGS, MAX_CHARACTERS, "a lab's settings").splitlines()
        name = f'name: "{folder_name(folder.resolve().name)}"'
        write_text(draft / SETTINGS, "".join(f"{name if line.startswith('name:') else line}\n" for line in lines))
    return _names_in(folder)


@contextmanager
def _new_folder(folder: Path, marker: str) -> Iterator[Path]:
    with output_folder(folder, marker) as output:
        if not output.is_empty:
            raise InputError(f"{folder} is not empty; give a new folder, so that no work is lost")
        yield output.draft
        output.publish()


def _stamp(lab: Lab, folder: Path, student: Student | None, is_starter: bool) -> None:
    """Students often hand in single files, without lab.json, so each file names its student too."""
    for file in (folder / name for name in lab.hand_in):
        if student and file.suffix in _STAMPED_SUFFIXES and file.exists():
            write_text(file, stamped(read_text(file, MAX_CHARACTERS, "a starter file"), student, is_starter))


def _names_in(folder: Path) -> list[str]:
    return sorted(entry.name for entry in folder.iterdir())
