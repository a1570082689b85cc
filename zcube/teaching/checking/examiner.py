"""Runs one submission's checks: `python -m zcube.teaching.checking.examiner FOLDER`.

FOLDER has task.json, and the student's files in work/. Each event is appended to its file `events`, as a line of JSON.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from zcube.teaching.checking.plugin import LabPlugin
from zcube.teaching.lab import CHECKS, Lab

_MAX_MEMORY_BYTES = 3 * 10**9
_MAX_FILE_BYTES = 10**8


def main(folder: Path) -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has these limits
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))

    def report(**event: object) -> None:
        with (folder / "events").open("a") as file:
            print(json.dumps(event), file=file)

    task = json.loads((folder / "task.json").read_text())
    lab = Lab.in_folder(Path(task["lab"]))
    sys.path += [str(lab.folder), str(folder / "work")]
    # No settings or plug-ins of this machine may change a grade, and nothing is written into the lab's folder.
    sys.dont_write_bytecode = True
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
    (settings := folder / "pytest.ini").touch()
    options = [
        *("-c", str(settings), f"--rootdir={lab.folder}", f"--confcutdir={lab.folder}", f"--basetemp={folder}/tmp"),
        *("-p", "zcube.pytest_plugin", "-p", "no:cacheprovider"),
        *("--assert=plain", "--capture=no", "--tb=line", "--import-mode=importlib", "--strict-markers"),
    ]
    plugin = LabPlugin(lab, task["seed"], folder / "work", task["missing"], report)
    if pytest.main([*options, str(lab.folder / CHECKS)], plugins=[plugin]) == pytest.ExitCode.USAGE_ERROR:
        report(broken_lab=f"pytest cannot load the checks in {lab.folder}; run `pytest --collect-only {CHECKS}` there")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
