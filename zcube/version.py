"""The version, which says what code is running. docs/setup.md describes its forms.

setup.py runs this file before anything is installed, so it imports only the standard library.
"""

import functools
import hashlib
import importlib.metadata
import os
import subprocess
from pathlib import Path

DISTRIBUTION = "zcube-testbed"
NEXT_RELEASE = "0.2.0"

# The top-level folders that are installed, and the files beside the Python code that each of their packages may have.
FOLDERS = ("zcube", "scenarios", "controllers", "traffic", "testbed")
DATA_FILES = (
    *("py.typed", "*.yaml", "*.j2", "builtin/*", "tables/*", "templates/*"),
    *(f"{lab}/{part}" for lab in ("labs/*", "template") for part in ("*.*", "starter/*", "key/*")),
)


@functools.cache
def version() -> str:
    """The version of the source tree that this code runs from, or else the one that its wheel was built with."""
    root = Path(__file__).resolve().parent.parent
    if all((root / name).exists() for name in ("setup.py", *FOLDERS)):
        return source_version(root)
    return importlib.metadata.version(DISTRIBUTION)


def source_version(root: Path) -> str:
    """The version of a source tree. It has a hash of the code, unless a commit holds exactly that code."""
    base, files = f"{NEXT_RELEASE}.dev0", _installed_files(root)
    try:
        commit = _git(root, "rev-parse", "HEAD")[:10]
        tracked = _git(root, "ls-files", "-z", "--", *FOLDERS).split("\0")
        changes = _git(root, "status", "--porcelain", "--untracked-files=no", "--", *FOLDERS)
    except (OSError, subprocess.CalledProcessError):
        return f"{base}+source.h{_digest(root, files)}"
    if changes or not set(files) <= set(tracked):
        return f"{base}+g{commit}.edited.h{_digest(root, files)}"
    return f"{base}+g{commit}"


def _installed_files(root: Path) -> list[str]:
    packages = [marker.parent for folder in FOLDERS for marker in (root / folder).rglob("__init__.py")]
    paths = {path for package in packages for pattern in ("*.py", *DATA_FILES) for path in package.glob(pattern)}
    return sorted(path.relative_to(root).as_posix() for path in paths if path.is_file() and path.name[0] != ".")


def _digest(root: Path, files: list[str]) -> str:
    digest = hashlib.sha256()
    for name in files:
        digest.update(os.fsencode(name) + hashlib.sha256((root / name).read_bytes()).digest())
    return digest.hexdigest()[:10]


def _git(root: Path, *arguments: str) -> str:
    # Git must not use another repository: neither one that encloses the tree, nor one that a git hook's variables name.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_CEILING_DIRECTORIES"] = str(root.parent)
    # Without this option `git status` rewrites the index, which under sudo would then belong to root.
    command = ["git", "--no-optional-locks", *arguments]
    return os.fsdecode(subprocess.run(command, cwd=root, env=environment, capture_output=True, check=True).stdout)
