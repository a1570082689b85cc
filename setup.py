"""Installs four top-level folders inside `zcube`, so that the distribution takes only that one import name.

Everything else about the package is in pyproject.toml.
"""

from setuptools import find_packages, setup

INSIDE_ZCUBE = ("scenarios", "controllers", "traffic", "testbed")

FOLDERS = {"zcube": "zcube"} | {f"zcube.{folder}": folder for folder in INSIDE_ZCUBE}

setup(
    package_dir=FOLDERS,
    packages=[
        name
        for package, folder in FOLDERS.items()
        for name in (package, *(f"{package}.{inner}" for inner in find_packages(folder)))
    ],
)
