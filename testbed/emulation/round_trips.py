"""Times small packets that skip every queue, and so wait only for the machine."""

import random
import socket
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from zcube.testbed.emulation.addresses import route_ends
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.forked import Forked
from zcube.testbed.emulation.links import PRIORITY_TOS
from zcube.testbed.model.routing import Route

_INTERVAL_S = 0.02
_LOST_AFTER_S = 1.0  # as on a cable that is down; such a packet is left out


def start_timing(emulator: Emulator, route: Route) -> Forked[None, list[float]]:
    """Its result is the time of each round trip over the route, in seconds."""
    fabric, ends = emulator.fabric, []
    gpus = fabric.ports[route.ports[0]].node, fabric.far_node(route.ports[-1])
    for gpu, own_address in zip(gpus, route_ends(fabric, route), strict=True):
        with emulator.inside(gpu):
            ends.append(end := socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        end.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, PRIORITY_TOS)
        end.settimeout(_LOST_AFTER_S)
        end.bind((own_address, 0))

    def time_round_trips(parent: Connection) -> list[float]:
        times_s: list[float] = []
        parent.send(None)
        while not parent.poll(_INTERVAL_S * random.uniform(0.5, 1.5)):
            began, marker = time.monotonic(), random.randbytes(8)
            with suppress(OSError):
                for sender, receiver in (ends, ends[::-1]):
                    sender.sendto(marker, receiver.getsockname())
                    while receiver.recv(len(marker)) != marker:
                        pass  # one that was given up has arrived after all
                times_s.append(time.monotonic() - began)
        return times_s

    return Forked("the timer of round trips", time_round_trips)
