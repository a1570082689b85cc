"""Records the frames that cross some ports of one node, both ways."""

import socket
import threading
import time

from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.syscalls import enlarge_receive_buffer
from zcube.testbed.io.pcap import pcap

ETH_P_ALL = 3
MOST_FRAMES = 200_000
_KEPT_BYTES = 256


def sniffer() -> socket.socket:
    """Open a socket that receives the frames of every interface in the current namespace."""
    made = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    enlarge_receive_buffer(made, 1 << 25)
    return made


class Capture:
    def __init__(self, emulator: Emulator, ports: list[int]) -> None:
        self.frames: list[tuple[float, bytes, int]] = []
        self._names = set(map(emulator.fabric.port_name, ports))
        with emulator.inside(emulator.fabric.ports[ports[0]].node):
            self._socket = sniffer()
        self._socket.settimeout(0.1)
        self._stop_at_s = float("inf")
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def stop(self) -> bytes:
        self._stop_at_s = time.time() + 0.2  # time to read the frames that are still in the socket
        self._thread.join()
        self._socket.close()
        return pcap(self.frames)

    def _listen(self) -> None:
        head = bytearray(_KEPT_BYTES)
        while time.time() < self._stop_at_s and len(self.frames) < MOST_FRAMES:
            try:
                length, (interface, *_) = self._socket.recvfrom_into(head, _KEPT_BYTES, socket.MSG_TRUNC)
            except TimeoutError:
                continue
            if interface in self._names:
                self.frames.append((time.time(), bytes(head[:length]), length))
