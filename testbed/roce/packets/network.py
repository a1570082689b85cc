"""The network that is run packet by packet."""

import numpy as np

from zcube.testbed.compiling import Records
from zcube.testbed.model.events import Change
from zcube.testbed.model.job import Job
from zcube.testbed.model.roce_settings import Roce
from zcube.testbed.roce.basics import sending_time
from zcube.testbed.roce.network import Network
from zcube.testbed.roce.packets import events
from zcube.testbed.roce.packets.wheel import new_wheel


class PacketNetwork(Network):
    def __init__(self, job: Job, roce: Roce, adaptive: bool) -> None:
        super().__init__(job, roce, adaptive)
        self._wheel = new_wheel()
        self._set_ack_times()

    def has_reached(self, time: int) -> bool:
        return self.now >= time

    def apply(self, change: Change) -> None:
        super().apply(change)
        self._set_ack_times()
        down = np.flatnonzero(self.state.ports["down"]).astype(np.uint32)
        self._spare_packets(len(down))
        events.wake_ports(self.state, self._wheel, down)

    def _start(self, pairs: Records) -> None:
        self._spare_packets(2 * len(pairs))
        events.start(self.state, self._wheel, pairs)

    def _run(self, until: int) -> None:
        self._spare_packets(events.SPARE_PACKETS)
        events.run(self.state, self._wheel, until)

    def _set_ack_times(self) -> None:
        ports = self.state.ports
        for ps_per_byte in np.unique(ports["ps_per_byte"]):
            ack_time = sending_time(self.globals, self.globals["ack_size"], 0.0, ps_per_byte)
            ports["ack_time"][ports["ps_per_byte"] == ps_per_byte] = ack_time
