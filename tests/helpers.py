import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ZCUBE = [sys.executable, "-P", "-m", "zcube"]

THREE_FABRICS = """
fabrics:
  zcube: {type: zcube, per_switch: 8}
  roft: {type: roft, per_leaf: 4}
  bonded: {type: roft, per_leaf: 4, nic_ports: 2}
"""


def zcube_command(*arguments, **options):
    command = [*ZCUBE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=options.pop("timeout", 300), **options)


def flows_scenario(folder, rows, settings=THREE_FABRICS):
    (folder / "flows.csv").write_text("start_s,src,dst,bytes\n" + "".join(f"{row}\n" for row in rows))
    (folder / "scenario.yaml").write_text(settings + "\nworkload: {type: flows, file: flows.csv}\n")
    return folder / "scenario.yaml"


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def public_trace(name):
    """The published traces are not ours to ship; ZCUBE_TRACES names a folder that holds them."""
    path = Path(os.environ.get("ZCUBE_TRACES", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in the folder that ZCUBE_TRACES names")
    return path
