"""Checks that this machine can emulate a fabric, by emulating a small one."""

import importlib.util
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from zcube.controllers.policies.registry import make_policy
from zcube.engines.emulated.engine import EmulatedEngine
from zcube.testbed.emulation import machine, namespaces
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.sandbox import Caller, Sandbox
from zcube.testbed.errors import MachineError
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.units import format_rate

_LIBRARIES = ("mininet", "os_ken", "scapy", "iperf3")
_LINK_BPS = 5e6
_TOLERANCE = 0.1


class Check(NamedTuple):
    name: str
    status: str  # ok, failed or skipped
    detail: str


def run_checks(engine: EmulatedEngine) -> Iterator[Check]:
    """Yield each check as it finishes. Those that emulate a fabric are skipped after any check has failed."""

    def attempt(name: str, check: Callable[[], str | None]) -> Check:
        try:
            return Check(name, "ok", check() or "")
        except MachineError as error:
            return Check(name, "failed", str(error))

    basics = [
        attempt("root", _privileges),
        attempt("programs", lambda: machine.check_programs(engine.programs | machine.SHELL_PROGRAMS)),
        attempt("libraries", _libraries),
        attempt("iperf3", machine.check_iperf),
    ]
    yield from basics
    working = all(check.status == "ok" for check in basics)
    for name, check in (("namespaces", _namespaces), ("shaped link", _shaped_link), ("capacity", _capacity)):
        result = attempt(name, partial(check, engine)) if working else Check(name, "skipped", "fix the above first")
        working = result.status == "ok"
        yield result


def _privileges() -> str:
    machine.check_privileges()
    return "not needed, since user namespaces are allowed" if os.geteuid() else ""


def _libraries() -> None:
    if missing := [name for name in _LIBRARIES if not importlib.util.find_spec(name)]:
        raise MachineError(f"Python cannot import {', '.join(missing)}; run scripts/setup")


def _namespaces(engine: EmulatedEngine) -> str:
    Sandbox().run(_make_a_host)
    return "network, mount and PID"


def _make_a_host(caller: Caller) -> None:
    namespaces.create("host")


def _shaped_link(engine: EmulatedEngine) -> str:
    datapath, measured_bps = Sandbox().run(_measure_link, engine)
    result = f"iperf3 measured {format_rate(measured_bps, 3)} over {format_rate(_LINK_BPS)} links ({datapath} datapath)"
    if abs(measured_bps / _LINK_BPS - 1) > _TOLERANCE:
        raise MachineError(f"{result}; stop other programs, or give the VM more cores")
    return result


def _measure_link(caller: Caller, engine: EmulatedEngine) -> tuple[str, float]:
    from zcube.traffic.sockets import iperf  # imported late, so that a missing Mininet is reported by a check

    policy = make_policy(build_fabric("zcube,gpus=4,per_switch=2,gpus_per_server=1"))
    emulator = engine.build(policy, LinkModel(policy.fabric.ports[0].rate_bps / _LINK_BPS))
    return emulator.datapath, iperf.measure(emulator, policy.candidates(0, 3)[0], duration_s=3)


def _capacity(engine: EmulatedEngine) -> str:
    capacity = engine.measure_capacity()
    return (
        f"{capacity.total_hops_per_s:,.0f} frame hops a second in all, {capacity.lone_frames_per_s:,.0f} frames "
        "a second for one queue pair; saved for choosing the scale of later runs"
    )
