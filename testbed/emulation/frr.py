"""Debian's FRR, one instance for each switch of a bare network."""

import json
import os
import shutil
import time
from pathlib import Path

from zcube.testbed.emulation.bare import BareNetwork
from zcube.testbed.emulation.processes import RUN_DIR, run
from zcube.testbed.errors import MachineError

_PROGRAMS = Path("/usr/lib/frr")
_DAEMONS = ("zebra", "mgmtd", "staticd", "bgpd")  # mgmtd came with FRR 9
_QUIET_S = 2.0
_PATIENCE_S = 30.0


def check_machine() -> None:
    if os.geteuid() != 0:
        raise MachineError("FRR's daemons run as a user of their own, which needs root; run this with sudo")
    if not (_PROGRAMS / "bgpd").exists():
        raise MachineError("FRR not found; run scripts/setup --dev, or: sudo apt-get install frr")


def start(network: BareNetwork, configs: dict[str, str]) -> dict[str, str]:
    """Start FRR with each switch's config. Returns FRR's error for each config that it did not fully accept."""
    daemons = [name for name in _DAEMONS if (_PROGRAMS / name).exists()]
    for daemon in daemons:
        for switch in configs:
            folder = _folder(switch)
            folder.mkdir(parents=True, exist_ok=True)
            for directory in (folder.parent, folder):
                shutil.chown(directory, "frr", "frr")
            with network.inside(switch):
                command = [str(_PROGRAMS / daemon), "--pathspace", folder.name, "--vty_port", "0"]
                network.daemons.start(f"{daemon} of {switch}", command)
        for switch in configs:
            network.daemons.wait_until((_folder(switch) / f"{daemon}.vty").exists, daemon)
    refusals = {}
    for switch, text in configs.items():
        (file := _folder(switch) / "given.conf").write_text(text)
        try:
            _vtysh(switch, "--inputfile", str(file))
        except MachineError as error:
            refusals[switch] = str(error).partition(";")[0]
    return refusals


def settle(network: BareNetwork, switches: list[str]) -> None:
    """Wait until all BGP sessions are up and routes stop changing. A wrong config may never settle, so it gives up."""
    deadline, before = time.monotonic() + _PATIENCE_S, None
    while time.monotonic() < deadline:
        network.daemons.check()
        tables = []
        for switch in switches:
            with network.inside(switch):
                tables.append(run("ip", "route", "show"))
        if tables == before and all(map(_sessions_are_up, switches)):
            return
        before = tables
        time.sleep(_QUIET_S)


def _sessions_are_up(switch: str) -> bool:
    shown = _vtysh(switch, "--command", "show bgp ipv4 unicast summary json")
    peers = json.loads(shown).get("peers", {}) if shown.lstrip().startswith("{") else {}
    return all(peer["state"] == "Established" and peer["pfxRcd"] for peer in peers.values())


def _folder(switch: str) -> Path:
    return RUN_DIR / "frr" / switch.replace(".", "_")


def _vtysh(switch: str, *arguments: str) -> str:
    return run("vtysh", "--vty_socket", str(_folder(switch)), *arguments)
