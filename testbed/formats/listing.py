"""A fabric as a list of cables between named ports: the form in which it is planned, exported and checked."""

import re
from typing import NamedTuple

from zcube.testbed.model.fabric import Fabric, peer

GPU_NAME = re.compile(r"(?:g|gpu)(\d{1,9})", re.IGNORECASE)


class End(NamedTuple):
    device: str
    port: str

    def __str__(self) -> str:
        return f"{self.device} port {self.port}"


class Cable(NamedTuple):
    a: End
    b: End
    rate_bps: float | None = None
    line: int | None = None  # of the file that it was read from


class Listing(NamedTuple):
    cables: list[Cable]
    gpus_per_server: int | None = None
    gpu_of_node: dict[int, int] | None = None  # only for files that number their nodes


def end_of(fabric: Fabric, port: int) -> End:
    node, number = fabric.shown_end(port)
    return End(fabric.own_name(node), fabric.own_ports[port] if fabric.own_ports else str(number))


def cables_of(fabric: Fabric) -> list[Cable]:
    """The fabric's cables between named ports, in the order of their numbers."""
    ports = fabric.cabled_ports
    return [Cable(end_of(fabric, port), end_of(fabric, peer(port)), fabric.ports[port].rate_bps) for port in ports]


def roles_of(fabric: Fabric) -> dict[str, str]:
    """The role of each device, by its name: "gpu", or a switch's role such as "leaf"."""
    gpus = {fabric.own_name(gpu): "gpu" for gpu in range(fabric.gpus)}
    return gpus | {fabric.own_name(switch): fabric.role(switch) for switch in fabric.boxed_switches}


def interface(end: End) -> str:
    """What the device's operating system calls a port. A GPU's names stay distinct inside its server."""
    if not end.port.isdecimal():
        return end.port
    return f"{end.device}p{end.port}" if GPU_NAME.fullmatch(end.device) else f"swp{end.port}"


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts port 9 before port 10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.findall(r"\d{1,18}|\D+", name.lower())]
