"""A cable as a veth pair, with a rate and a byte-limited queue at each end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zcube.testbed.emulation.processes import batch
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.transport import Transport

# PFC, DCTCP and DCQCN always have frames of this size. Other runs may have larger ones: see `Framing`.
MTU = 9000
ETHERNET_BYTES = 14
FRAME_BYTES = MTU + ETHERNET_BYTES
HEADER_BYTES = 66  # Ethernet, IPv4, and TCP with timestamps
PAYLOAD_BYTES = FRAME_BYTES - HEADER_BYTES

# An idle link saves up this much sending time. It makes up for timers that fire late, and it lets a
# transfer end early by as much.
BURST_S = 0.002

# Frames with this type of service skip the queue, as RoCE's acknowledgements and congestion
# notifications do in their strict-priority class.
PRIORITY_TOS = 0xC0

# Room for some 150 queue pairs' windows. RoCE fabrics are run so as not to drop, and by default so is ours.
DEFAULT_BUFFER_BYTES = 4_000_000

CONTROL_PERIOD_S = 1e-6  # of DCQCN's loop, before it is slowed down as the links are

QUEUE_HANDLE = 2
GATE_HANDLE = 3
FIRST_IFINDEX = 1000  # a port's interface index is this plus its index in the fabric

_CABLES_AT_ONCE = 200  # `ip` keeps the namespace of every end open, and so runs out of file descriptors


class Framing(NamedTuple):
    """The size of frames, and the fixed window that a queue pair has from its first byte to its last.

    With a fixed window, a queue grows with the queue pairs that meet in it, and they share the link equally. Recent
    kernels override both TCP_WINDOW_CLAMP and a route's locked cwnd. So every window is one of the largest that TCP's
    header can hold: signed, unsigned, or scaled.
    """

    mtu: int = MTU
    window_bytes: int = 32_767

    @property
    def frame_bytes(self) -> int:
        return self.mtu + ETHERNET_BYTES

    @property
    def payload_bytes(self) -> int:
        """Of a full frame."""
        return self.frame_bytes - HEADER_BYTES

    @property
    def window_frames(self) -> int:
        return self.window_bytes // self.payload_bytes


WIDE_WINDOW = Framing(MTU, 65_535)
LARGE_FRAMES = (Framing(21_000, 65_535), Framing(43_000, 65_535 << 1), Framing(65_000, 65_535 << 2))


@dataclass(frozen=True)
class LinkModel:
    rate_scale: float  # links run at 1/rate_scale of their real rate
    buffer_bytes: int = DEFAULT_BUFFER_BYTES  # per port, as emulated
    transport: Transport = field(default_factory=Transport)
    framing: Framing = field(default_factory=Framing)
    unmarked_acks: bool = False  # whether TCP's acknowledgements lack PRIORITY_TOS, and must skip the queue anyway

    def wire_bps(self, rate_bps: float) -> float:
        """The shaper's rate. It adds room for the headers, so that payload moves at exactly the scaled rate."""
        return rate_bps / self.rate_scale * self.framing.frame_bytes / self.framing.payload_bytes

    def timeout_s(self, fabric: Fabric) -> float:
        """A TCP timeout that a frame waiting in a full queue cannot trigger, within TCP's own bounds."""
        slowest_bps = self.wire_bps(min(port.rate_bps for port in fabric.ports))
        return min(60.0, max(0.2, 1.5 * 8 * self.buffer_bytes / slowest_bps))


def veth_end(fabric: Fabric, port: int, mtu: int, namespace: str, mac: str | None) -> str:
    # One frame per packet and one queue per device: otherwise frames enter and leave the queues in bursts.
    return (
        f"name {fabric.port_name(port)} index {FIRST_IFINDEX + port} netns {namespace} mtu {mtu} "
        f"gso_max_segs 1 numtxqueues 1 numrxqueues 1{f' address {mac}' if mac else ''}"
    )


def add_veths(cables: Sequence[Sequence[str]]) -> None:
    """Make a veth pair for each cable, given as `ip`'s descriptions of its two ends."""
    for first in range(0, len(cables), _CABLES_AT_ONCE):
        batch("ip", (f"link add {a} type veth peer {b}" for a, b in cables[first : first + _CABLES_AT_ONCE]))


def shaping(fabric: Fabric, port: int, model: LinkModel) -> list[str]:
    """The `tc` commands for one port: shaper, PFC's gate if any, queue. Class 1:0 is HTB's way past all three."""
    name, tier = fabric.port_name(port), fabric.tier(port)
    wire_bps = model.wire_bps(fabric.ports[port].rate_bps)
    burst = max(1, round(wire_bps * BURST_S / 8))
    lines = [
        f"qdisc add dev {name} root handle 1: htb default 1 direct_qlen 10000",
        f"class add dev {name} parent 1: classid 1:1 htb rate {round(wire_bps)} burst {burst} cburst {burst} "
        f"quantum {model.framing.mtu}",
    ]
    parent = "1:1"
    if model.transport.pfc and tier != "last-hop":
        lines.append(f"qdisc add dev {name} parent {parent} handle {GATE_HANDLE}: {gate(model.buffer_bytes)}")
        parent = f"{GATE_HANDLE}:1"
    marks = model.transport.congestion_control == "dctcp" and tier != "nic"
    queue = marking_queue(model, wire_bps) if marks else f"bfifo limit {model.buffer_bytes}"
    urgent = [f"match ip dsfield {PRIORITY_TOS:#x} 0xfc"]
    if model.unmarked_acks:  # they are the TCP packets that have only headers
        urgent.append(f"match ip protocol 6 0xff match u16 {HEADER_BYTES - ETHERNET_BYTES} 0xffff at 2")
    return [
        *lines,
        f"qdisc add dev {name} parent {parent} handle {QUEUE_HANDLE}: {queue}",
        *(f"filter add dev {name} parent 1: protocol ip u32 {match} flowid 1:0" for match in urgent),
    ]


def gate(buffer_bytes: int) -> str:
    """The `tc` description of PFC's gate in its first state, which is open."""
    return f"tbf rate 30gbit burst 100m limit {buffer_bytes}"


def marking_queue(model: LinkModel, wire_bps: float) -> str:
    """A RED queue that marks every frame above one threshold, as DCTCP expects.

    This `burst` gives the shortest averaging that `tc` allows.
    """
    mark_bytes = model.transport.thresholds.ecn
    return (
        f"red limit {model.buffer_bytes} min {mark_bytes} max {mark_bytes + 1} avpkt {FRAME_BYTES} "
        f"burst {math.ceil(mark_bytes / FRAME_BYTES)} probability 1 bandwidth {round(wire_bps)} ecn nodrop"
    )
