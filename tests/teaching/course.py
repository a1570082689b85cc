"""A course with a secret, for the tests of labs and grading."""

import json
import zipfile
from io import BytesIO

from tests.helpers import zcube_in_process
from zcube.progress import Progress
from zcube.teaching import folders
from zcube.teaching.catalogue import find_lab
from zcube.teaching.students import student_from_secret

SECRET = "a secret for the tests"


def secret_file(folder):
    (folder / "secret.txt").write_text(SECRET + "\n")
    return folder / "secret.txt"


def started(name, student, folder):
    folders.start(find_lab(name), folder, student and student_from_secret(student, SECRET))
    return folder


def solved(name, student, folder):
    """The folder of the student's key."""
    keys = folders.write_keys(find_lab(name), folder, [student_from_secret(student, SECRET)], Progress())
    return folder / keys[student]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def checked(name, source, *options):
    done = zcube_in_process("lab", "check", name, source, *options, "--json")
    assert done.returncode in (0, 1), done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["passed"] else 1)
    return result


def refusal(*arguments):
    done = zcube_in_process("lab", *arguments)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


def hints(result):
    return [check["hint"] for check in result["checks"]]


def zipped(files):
    """The bytes of a zip of these texts or bytes, by name."""
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
