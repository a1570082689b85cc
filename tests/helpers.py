import contextlib
import csv
import io
import os
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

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


def zcube_in_process(*arguments, cwd="."):
    """Like `zcube_command`, but in this process, which saves importing the libraries again."""
    command, stdout, stderr = ["zcube", *map(str, arguments)], io.StringIO(), io.StringIO()
    (script,) = entry_points(group="console_scripts", name="zcube")
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):  # the command replaces their handlers
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.enter_context(mock.patch.object(sys, "argv", command))
        stack.enter_context(contextlib.chdir(cwd))
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr), pytest.raises(SystemExit) as ended:
            script.load()()
    return subprocess.CompletedProcess(command, ended.value.code or 0, stdout.getvalue(), stderr.getvalue())


def skip_outside_ci(reason):
    """Skips a test that this machine cannot run. CI must run every test, so there the test fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def leaves(value, path=()):
    """The numbers, strings, booleans and nulls in JSON data, each under its tuple of keys and indexes."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {found: leaf for key, item in items for found, leaf in leaves(item, (*path, key)).items()}


def key_paths(value, path=""):
    """Every key in JSON data, written like `faults[].kind`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if isinstance(value, dict):
        inner = {f"{path}.{key}".removeprefix("."): item for key, item in value.items()}
        return set(inner).union(*(key_paths(item, name) for name, item in inner.items()))
    return set()


def flows_scenario(folder, rows, settings=THREE_FABRICS):
    (folder / "flows.csv").write_text("start_s,src,dst,bytes\n" + "".join(f"{row}\n" for row in rows))
    (folder / "scenario.yaml").write_text(settings + "\nworkload: {type: flows, file: flows.csv}\n")
    return folder / "scenario.yaml"


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def public_trace(name):
    """The path of a published trace. We may not ship those, so ZCUBE_TRACES names a folder that holds them."""
    path = Path(os.environ.get("ZCUBE_TRACES", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in the folder that ZCUBE_TRACES names")
    return path
