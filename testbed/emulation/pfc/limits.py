"""At how many held bytes a switch pauses the port that sent them, and resumes it."""

from typing import Protocol

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.roce_settings import Roce, resolve
from zcube.testbed.model.shared_buffer import plan_buffers
from zcube.testbed.model.transport import Thresholds, Transport


class Limits(Protocol):
    def book(self, sender: int, size_bytes: int) -> None:
        """Bytes of that port have entered the next switch or, if negative, have left it."""

    def xoff(self, sender: int) -> float: ...

    def xon(self, sender: int) -> float: ...

    def headroom(self, sender: int) -> float: ...


def limits_for(fabric: Fabric, transport: Transport) -> Limits:
    if transport.congestion_control == "dcqcn":
        return DynamicLimits(fabric, resolve(transport.roce))
    return FixedLimits(transport.thresholds)


class FixedLimits:
    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds

    def book(self, sender: int, size_bytes: int) -> None:
        pass

    def xoff(self, sender: int) -> float:
        return self._thresholds.xoff

    def xon(self, sender: int) -> float:
        return self._thresholds.xon

    def headroom(self, sender: int) -> float:
        return self._thresholds.headroom


class DynamicLimits:
    """Those of a RoCE switch: a share of its free pool.

    A pause takes no time to cross an emulated cable. So XON is lower by the bytes of a real cable's round trip.
    """

    def __init__(self, fabric: Fabric, roce: Roce) -> None:
        plan = plan_buffers(fabric, roce, pfc=True)
        self._fabric, self._roce, self._headroom = fabric, roce, plan.headroom
        self._free = dict(zip(fabric.switch_nodes, plan.pools, strict=True))

    def book(self, sender: int, size_bytes: int) -> None:
        self._free[self._fabric.far_nodes[sender]] -= size_bytes

    def xoff(self, sender: int) -> float:
        return max(1.0, self._roce.reserve + self._roce.pool_share * self._free[self._fabric.far_nodes[sender]])

    def xon(self, sender: int) -> float:
        round_trip_bytes = 2 * self._roce.hop_delay_s * self._fabric.ports[sender].rate_bps / 8
        return max(self.xoff(sender) / 2, self.xoff(sender) - self._roce.resume_gap - round_trip_bytes)

    def headroom(self, sender: int) -> float:
        return self._headroom[self._fabric.ports[sender].rate_bps]
