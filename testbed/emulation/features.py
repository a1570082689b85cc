"""Whether this kernel has what a transport needs. Each part is tried, since it may be a module not yet loaded."""

import socket

from zcube.testbed.emulation import links
from zcube.testbed.emulation.processes import batch
from zcube.testbed.emulation.sandbox import Caller, Sandbox
from zcube.testbed.errors import MachineError
from zcube.testbed.model.transport import Transport


def check_transport(transport: Transport) -> None:
    if transport.pfc or transport.congestion_control == "dctcp":
        Sandbox().run(_check, transport)


def _check(caller: Caller, transport: Transport) -> None:
    remedy = "use the VM (vagrant up), whose kernel has everything"
    if transport.pfc and not _has_qdisc(links.gate(links.DEFAULT_BUFFER_BYTES)):
        raise MachineError(f"pfc needs the kernel's sch_tbf, which this one lacks; {remedy}")
    if transport.congestion_control == "dctcp":
        found = {"tcp_dctcp": _has_dctcp(), "sch_red": _has_qdisc(links.marking_queue(links.LinkModel(1), 1e7))}
        if missing := [name for name in found if not found[name]]:
            raise MachineError(
                f"congestion_control dctcp needs the kernel's {' and '.join(missing)}, which this one lacks; "
                f"{remedy}, or set congestion_control=window"
            )


def _has_qdisc(description: str) -> bool:
    try:
        batch("tc", [f"qdisc add dev lo root {description}", "qdisc delete dev lo root"])
    except MachineError:
        return False
    return True


def _has_dctcp() -> bool:
    with socket.socket() as probe:
        try:
            probe.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"dctcp")
        except OSError:
            return False
    return True
