"""The machine and the versions that a result was made with."""

import os
import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from zcube.version import DISTRIBUTION
from zcube.version import version as testbed_version


def package_version(name: str = DISTRIBUTION) -> str:
    try:
        return testbed_version() if name == DISTRIBUTION else version(name)
    except PackageNotFoundError:
        return "unknown"


def machine() -> dict[str, object]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
    return {
        "system": platform.system(),
        "kernel": platform.release(),
        "architecture": platform.machine(),
        "cpu": model or platform.processor(),
        "cores": os.cpu_count(),
    }


def versions() -> dict[str, str]:
    packages = ("zcube-testbed", "numpy", "numba", "mininet", "os-ken")
    return {"python": platform.python_version()} | {name: package_version(name) for name in packages}
