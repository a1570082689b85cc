"""Installs four top-level folders inside `zcube`, so that the distribution takes only that one import name.

It also sets the version. Everything else about the package is in pyproject.toml.
"""

import email
import runpy
import tempfile
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).resolve().parent
SOURCE = runpy.run_path(str(ROOT / "zcube/version.py"))
PACKAGE_DIRS = {"zcube" if folder == "zcube" else f"zcube.{folder}": folder for folder in SOURCE["FOLDERS"]}


def packages() -> list[str]:
    # A set, because the links that `scripts/setup --dev` makes in zcube/ lead to the same packages a second time.
    inner = {f"{package}.{name}" for package, folder in PACKAGE_DIRS.items() for name in find_packages(folder)}
    return sorted({*PACKAGE_DIRS, *inner})


def version() -> str:
    sdist_metadata = ROOT / "PKG-INFO"
    if sdist_metadata.exists():
        return email.message_from_bytes(sdist_metadata.read_bytes())["Version"]
    return SOURCE["source_version"](ROOT)


# setuptools would ship whatever an earlier build left in build/, or listed in SOURCES.txt.
(ROOT / "zcube_testbed.egg-info/SOURCES.txt").unlink(missing_ok=True)
with tempfile.TemporaryDirectory() as build_folder:
    setup(
        version=version(),
        package_dir=PACKAGE_DIRS,
        packages=packages(),
        package_data={"": list(SOURCE["DATA_FILES"])},
        options={"build": {"build_base": build_folder}},
    )
