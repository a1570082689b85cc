"""Copies of the source tree, for the tests of building and of the version."""

import os
import shutil
import subprocess

from tests.helpers import ROOT

INSIDE_ZCUBE = ("scenarios", "controllers", "traffic", "testbed")


def copy_sources(tree):
    """Copies what a build needs, without git's files and without the links in zcube/."""

    def ignored(folder, names):
        return ["__pycache__", *INSIDE_ZCUBE] if folder == str(ROOT / "zcube") else ["__pycache__"]

    for folder in ("zcube", *INSIDE_ZCUBE):
        shutil.copytree(ROOT / folder, tree / folder, ignore=ignored)
    for file in ("setup.py", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, tree)
    return tree


def make_links(tree):
    for folder in INSIDE_ZCUBE:
        (tree / "zcube" / folder).symlink_to(f"../{folder}")


def commit_all(tree):
    """Commits the whole tree, in a new repository if it has none, and returns the commit's short name."""
    environment = {"PATH": os.environ["PATH"]}  # none of the user's git settings

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=tree, env=environment, text=True)

    git("init", "--quiet")
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message", "Test")
    return git("rev-parse", "HEAD")[:10]
