"""Ethernet frames in pcap's format, which Wireshark and tcpdump read."""

import struct
from collections.abc import Iterable


def pcap(frames: Iterable[tuple[float, bytes, int]]) -> bytes:
    """The bytes of a pcap file. Each frame is given as its time of day, the bytes kept of it, and its length."""
    records = (
        struct.pack("=IIII", *divmod(round(time_s * 1e6), 10**6), len(head), length) + head
        for time_s, head, length in frames
    )
    return struct.pack("=IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1) + b"".join(records)
