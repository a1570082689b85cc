"""What holds senders back when a port is congested: a window, ECN marks or PFC pauses."""

import math
from dataclasses import dataclass, field
from typing import Literal

from pydantic import model_validator

from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import Settings, Size
from zcube.testbed.io.units import format_size
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.roce_settings import RoceSettings, resolve
from zcube.testbed.model.shared_buffer import largest_buffer, plan_buffers

CongestionControl = Literal["window", "dctcp", "dcqcn", "none"]

_ONE_FRAME_BYTES = 9000


class Thresholds(Settings):
    """PFC and ECN thresholds, in emulated bytes. As on a real switch, the defaults are far smaller than a transfer."""

    xoff: Size = 54_000
    xon: Size = 27_000
    headroom: Size = 90_000
    ecn: Size = 36_000

    @model_validator(mode="after")
    def _workable(self) -> "Thresholds":
        for name in type(self).model_fields:
            if getattr(self, name) < _ONE_FRAME_BYTES:
                raise InputError(f"{name} is less than one frame; make it {format_size(_ONE_FRAME_BYTES)} or more")
        if self.xon >= self.xoff:
            raise InputError(f"xon ({format_size(self.xon)}) must be below xoff ({format_size(self.xoff)})")
        return self


@dataclass(frozen=True)
class Transport:
    congestion_control: CongestionControl = "window"
    pfc: bool = False
    thresholds: Thresholds = field(default_factory=Thresholds)
    roce: RoceSettings = field(default_factory=RoceSettings)
    unset: frozenset[str] = frozenset()  # those of the first two that the scenario left to the engine

    def lossless_bytes(self, fabric: Fabric) -> int:
        """The longest that a queue can grow under PFC: every other port of its switch may fill its allowance there."""
        if self.congestion_control == "dcqcn":
            return math.ceil(largest_buffer(fabric, resolve(self.roce)))
        feeders = max(len(fabric.ports_of[switch]) for switch in fabric.switch_nodes) - 1
        return feeders * (self.thresholds.xoff + self.thresholds.headroom)

    def check_buffer(self, fabric: Fabric, buffer_bytes: int) -> None:
        if self.congestion_control == "dcqcn":  # its switches are those of `roce`, whatever `buffer_bytes` is
            plan_buffers(fabric, resolve(self.roce), self.pfc)
            return
        limits = self.thresholds
        if self.pfc and (needed := self.lossless_bytes(fabric)) > buffer_bytes:
            raise InputError(
                f"a buffer of {format_size(buffer_bytes)} cannot hold xoff + headroom "
                f"({format_size(limits.xoff + limits.headroom)}) from each of a switch's other ports; "
                f"set buffer={needed}, or lower the thresholds"
            )
        if self.congestion_control == "dctcp" and limits.ecn + 2 * _ONE_FRAME_BYTES > buffer_bytes:
            raise InputError(
                f"a buffer of {format_size(buffer_bytes)} is full before it marks at {format_size(limits.ecn)}; "
                "raise buffer, or lower thresholds.ecn"
            )
