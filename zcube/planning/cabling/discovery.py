"""Emulates a fabric as it was really cabled, and lets the controller discover the cables by LLDP."""

import socket

from zcube.controllers.openflow import process
from zcube.controllers.openflow.discovery import lldp_frame
from zcube.planning.cabling.dumps.dump import Neighbour
from zcube.testbed.emulation import ovs
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.routing import Forwarding

_RATE_SCALE = 20_000  # any scale will do, since only LLDP frames are sent


def discover(caller: Caller, fabric: Fabric) -> dict[str, list[Neighbour]]:
    """Returns the LLDP neighbours of each switch. This runs inside a sandbox.

    It listens until every port that has a carrier has heard a neighbour.
    """
    emulator = Emulator(fabric, Forwarding({}, 1, {}), LinkModel(_RATE_SCALE), switch_namespaces=False)
    controller = process.Controller(emulator.daemons, fabric.names, "zcube.controllers.openflow.discovery")
    with ovs.starting_daemons(emulator):
        emulator.build()
    controller.wait_until_listening()
    ovs.add_bridges(emulator, process.PORT)
    senders = []
    for gpu in range(fabric.gpus):
        with emulator.inside(gpu):
            sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        senders += [(sender, port) for port in fabric.ports_of[gpu]]
    live_ports = sum(len(fabric.ports_of[switch]) for switch in fabric.switch_nodes)

    def heard() -> list[list[str]]:
        return [words[1:] for words in map(str.split, controller.said()) if words[:1] == ["heard"] and len(words) == 5]

    def all_have_heard() -> bool:
        done = {(device, port) for *_, device, port in heard()}
        for sender, port in senders:
            if (end := (fabric.names[fabric.ports[port].node], str(fabric.ports[port].number))) not in done:
                sender.sendto(lldp_frame(*end), (fabric.port_name(port), 0))
        return len(heard()) >= live_ports

    emulator.daemons.wait_until(all_have_heard, "LLDP on every port", every_s=0.25)
    dumps: dict[str, list[Neighbour]] = {switch.name: [] for switch in fabric.switches}
    for switch, number, device, port in sorted(heard()):
        dumps[switch].append(Neighbour(number, device, (port,)))
    emulator.stop()
    return dumps
