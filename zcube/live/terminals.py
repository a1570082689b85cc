"""Terminals on a live fabric's nodes: `zcube attach` from another window, and the shell's `xterm`.

A live fabric leaves a card in its sandbox's private /run. It is found through /proc, so nothing is left to clean up.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zcube.testbed.emulation import machine, tcpdump
from zcube.testbed.emulation.namespaces import SANDBOX
from zcube.testbed.emulation.processes import RUN_DIR
from zcube.testbed.emulation.sandbox import child_environment, program_environment, python_module, search_path
from zcube.testbed.errors import InputError, MachineError, suggest

CONTROLLER = "c0"  # as Mininet names it. It shares the sandbox's own network namespace with the bridges

_CARD = RUN_DIR / "live-fabric.json"


class Card(NamedTuple):
    name: str
    own_namespace: dict[str, bool]  # by node
    environment: dict[str, str]  # where Open vSwitch's tools find the bridges


class XtermWanted(NamedTuple):
    """The shell asks for it. It is opened from outside the sandbox, where the display can be reached."""

    node: str
    program: str  # xterm or gnome-terminal


def leave_card(name: str, own_namespace: dict[str, bool]) -> None:
    """Call it inside the sandbox, before any node's shell is started."""
    tcpdump.wrap()
    environment = {key: value for key, value in os.environ.items() if key.startswith("OVS_")}
    _CARD.write_text(json.dumps(Card(name, {CONTROLLER: False} | own_namespace, environment)))


def attach(node: str, command: Sequence[str], shell_pid: int | None) -> int:
    """Run a command on a node, or else bash. Returns its exit status."""
    if command and command[0].startswith("-"):
        raise InputError(f"{command[0]} is not a program; options go before the node, like: attach --shell PID {node}")
    machine.check_programs({"nsenter": "util-linux"})
    pid, card = _choose_fabric(node, shell_pid)
    name = next(known for known in card.own_namespace if known.lower() == node.lower())
    environment = program_environment() | card.environment | {"PS1": rf"{name}:\w# ", "HISTFILE": ""}
    environment["PATH"] = f"{tcpdump.WRAPPER_FOLDER}{os.pathsep}{environment['PATH']}"
    if command and not shutil.which(command[0], path=search_path()):
        raise InputError(f"{command[0]}: no such program on this machine")
    _copy_display_key(pid)
    words = [
        "nsenter",
        f"--target={pid}",
        "--mount",
        f"--net={_inside(pid, Path(SANDBOX))}",
        "--pid",
        f"--wd={os.getcwd()}",
    ]
    if not os.path.samefile(f"/proc/{pid}/ns/user", "/proc/self/ns/user"):
        words += ["--user", "--preserve-credentials"]
    words += ["--", "ip", "netns", "exec", name] if card.own_namespace[name] else ["--"]
    status = subprocess.call([*words, *(command or ["bash", "--norc"])], env=environment)
    if status and not _inside(pid, _CARD).exists():
        raise MachineError("the fabric has been closed")
    return 128 - status if status < 0 else status


def open_xterm(wanted: XtermWanted) -> None:
    """It closes with the fabric."""
    command = python_module("zcube", "attach", "--shell", str(os.getpid()), wanted.node)
    options = ["-title", wanted.node, "-e"] if wanted.program == "xterm" else ["--title", wanted.node, "--"]
    environment = child_environment()
    if user := os.environ.get("SUDO_USER"):  # after `ssh -X`, the display's key is in that user's home
        environment.setdefault("XAUTHORITY", os.path.expanduser(f"~{user}/.Xauthority"))
    subprocess.Popen(
        [wanted.program, *options, *command], env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    )


def _choose_fabric(node: str, shell_pid: int | None) -> tuple[int, Card]:
    found = _live_fabrics()
    if not found:
        raise InputError(
            "you have no live fabric; start `zcube shell` in another terminal, and use sudo for both or for neither"
        )
    chosen = {shell: fabric for shell, fabric in found.items() if shell_pid in (None, shell)}
    fitting = [(pid, card) for pid, card in chosen.values() if node.lower() in map(str.lower, card.own_namespace)]
    if len(chosen) == 1 and not fitting:
        ((_, card),) = chosen.values()
        raise InputError(f"there is no GPU or switch {node!r:.40}; {suggest(node, card.own_namespace):.200}")
    if len(fitting) != 1:
        choices = "; ".join(f"--shell {shell} for {card.name}" for shell, (_, card) in found.items())
        raise InputError(f"say which of your live fabrics has {node!r:.40}: {choices}")
    return fitting[0]


def _live_fabrics() -> dict[int, tuple[int, Card]]:
    """Each sandbox's process 1 and card, by the process that started it. Another user's is never entered."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            status = _status(folder.name)
            if status["NSpid"][-1] == "1" and int(status["Uid"][0]) == os.geteuid():
                card = Card(*json.loads(_inside(int(folder.name), _CARD).read_text()))
                found[int(_status(status["PPid"][0])["PPid"][0])] = int(folder.name), card
    return found


def _status(pid: str) -> dict[str, list[str]]:
    lines = Path("/proc", pid, "status").read_text(errors="replace").splitlines()
    return {key: values.split() for key, _, values in (line.partition(":") for line in lines)}


def _inside(pid: int, path: Path) -> Path:
    return Path(f"/proc/{pid}/root{path}")


def _copy_display_key(pid: int) -> None:
    """Wireshark needs it. Desktops keep it under /run, which the sandbox has replaced."""
    key = Path(os.environ.get("XAUTHORITY", ""))
    if key.is_relative_to(RUN_DIR) and key.is_file():
        _inside(pid, key.parent).mkdir(parents=True, exist_ok=True)
        shutil.copy(key, _inside(pid, key))
