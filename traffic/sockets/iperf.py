"""Runs iperf3 between emulated hosts, for the doctor's measurement and for background traffic.

iperf3's Python wrapper takes over standard output and can crash, so each end runs this file in a separate process.
"""

import json
import sys
from pathlib import Path

from zcube.testbed.emulation.addresses import route_ends
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.links import PAYLOAD_BYTES
from zcube.testbed.emulation.processes import RUN_DIR
from zcube.testbed.emulation.sandbox import python_module
from zcube.testbed.errors import MachineError
from zcube.testbed.model.routing import Route

_FIRST_PORT = 5201
_LONGEST_TEST_S = 86_400  # iperf3's limit; the streams stop anyway when the emulator stops
_COMMAND = python_module("zcube.traffic.sockets.iperf")


def measure(emulator: Emulator, route: Route, duration_s: int) -> float:
    """Returns the payload rate of one TCP stream in bits per second, as the receiver counts it."""
    result = RUN_DIR / "iperf3.json"
    (target,) = _start_servers(emulator, [route])
    # The server exits when the test ends, which must not count as a failure.
    server = emulator.daemons.processes.pop("iperf3 server 0")
    try:
        with emulator.inside(emulator.fabric.ports[route.ports[0]].node):
            client = json.dumps(target | {"duration": duration_s})
            emulator.daemons.finish("iperf3", [*_COMMAND, "Client", client, str(result)])
    finally:
        server.kill()
        server.wait()
    return float(json.loads(result.read_text())["end"]["sum_received"]["bits_per_second"])


class Background:
    """UDP streams at constant emulated rates. The streams are running when the constructor returns."""

    def __init__(self, emulator: Emulator, streams: list[tuple[Route, float]]) -> None:
        self._emulator = emulator
        self._count = len(streams)
        targets = _start_servers(emulator, [route for route, _ in streams])
        for index, ((route, rate_bps), target) in enumerate(zip(streams, targets, strict=True)):
            stream = {"protocol": "udp", "bandwidth": round(rate_bps), "blksize": PAYLOAD_BYTES}
            with emulator.inside(emulator.fabric.ports[route.ports[0]].node):
                client = json.dumps(target | stream | {"duration": _LONGEST_TEST_S})
                emulator.daemons.start(f"iperf3 client {index}", [*_COMMAND, "Client", client])
        for index in range(self._count):
            _wait_for_socket(emulator, index, "udp", state="01")

    def stop(self) -> None:
        for index in range(self._count):
            self._emulator.daemons.stop(f"iperf3 client {index}")
            self._emulator.daemons.stop(f"iperf3 server {index}")


def _start_servers(emulator: Emulator, routes: list[Route]) -> list[dict[str, object]]:
    """Starts a server for each route, and returns the settings with which a client reaches it over that route."""
    fabric = emulator.fabric
    targets: list[dict[str, object]] = []
    for index, route in enumerate(routes):
        source, destination = route_ends(fabric, route)
        server = {"bind_address": destination, "port": _FIRST_PORT + index}
        with emulator.inside(fabric.far_node(route.ports[-1])):
            emulator.daemons.start(f"iperf3 server {index}", [*_COMMAND, "Server", json.dumps(server)])
        targets.append({"server_hostname": server["bind_address"], "port": server["port"], "bind_address": source})
    for index in range(len(routes)):
        _wait_for_socket(emulator, index, "tcp", state="0A")
    return targets


def _wait_for_socket(emulator: Emulator, index: int, protocol: str, state: str) -> None:
    table = Path(f"/proc/{emulator.daemons.processes[f'iperf3 server {index}'].pid}/net/{protocol}")

    def exists() -> bool:
        emulator.daemons.check()
        rows = map(str.split, table.read_text().splitlines())
        return any(row[1].endswith(f":{_FIRST_PORT + index:04X}") and row[3] == state for row in rows)

    emulator.daemons.wait_until(exists, "iperf3")


def _run_one_end(role: str, settings: str, result_file: str | None = None) -> None:
    import iperf3

    end = getattr(iperf3, role)()
    for name, value in json.loads(settings).items():
        setattr(end, name, value)
    result = end.run()
    if result.error:
        raise MachineError(result.error)
    if result_file:
        Path(result_file).write_text(result.text)


if __name__ == "__main__":
    _run_one_end(*sys.argv[1:])
