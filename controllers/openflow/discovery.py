"""The os-ken app that finds out the cabling: every switch port sends LLDP, and what each hears is printed.

Run as `python -m zcube.controllers.openflow.discovery NAMES.pickle PORT`.
It prints `heard SWITCH PORT DEVICE PORT` once for each neighbour that a port hears.
"""

import sys
from typing import Any

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import MAIN_DISPATCHER, set_ev_cls
from os_ken.lib import hub
from os_ken.lib.packet import ethernet, lldp, packet
from os_ken.ofproto import ether

from zcube.controllers.openflow.briefing import read_briefing
from zcube.controllers.openflow.flow_table import ofp, parser
from zcube.controllers.openflow.serve import loud, serve

_INTERVAL_S = 0.25


def lldp_frame(device: str, port: str) -> bytes:
    fields = (
        lldp.ChassisID(subtype=lldp.ChassisID.SUB_LOCALLY_ASSIGNED, chassis_id=device.encode()),
        lldp.PortID(subtype=lldp.PortID.SUB_INTERFACE_NAME, port_id=port.encode()),
        lldp.TTL(ttl=120),
        lldp.End(),
    )
    frame = ethernet.ethernet(lldp.LLDP_MAC_NEAREST_BRIDGE, "02:00:00:00:00:02", ether.ETH_TYPE_LLDP) / lldp.lldp(
        fields
    )
    frame.serialize()
    return bytes(frame.data)


class DiscoveryApp(OSKenApp):
    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._names: tuple[str, ...] = read_briefing()
        self._heard: set[str] = set()

    @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)
    @loud
    def connected(self, event: Any) -> None:
        datapath = event.datapath
        to_us = parser.OFPActionOutput(ofp.OFPP_CONTROLLER, ofp.OFPCML_NO_BUFFER)
        instructions = [parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, [to_us])]
        match = parser.OFPMatch(eth_type=ether.ETH_TYPE_LLDP)
        datapath.send_msg(parser.OFPFlowMod(datapath, match=match, instructions=instructions))
        hub.spawn(self._announce, datapath)

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    @loud
    def heard(self, event: Any) -> None:
        message = event.msg
        chassis, port, *_ = packet.Packet(message.data).get_protocol(lldp.lldp).tlvs
        near = f"{self._names[message.datapath.id]} {message.match['in_port']}"
        if (line := f"heard {near} {chassis.chassis_id.decode()} {port.port_id.decode()}") not in self._heard:
            self._heard.add(line)
            print(line, flush=True)

    def _announce(self, datapath: Any) -> None:
        while datapath.is_active:
            for number in [number for number in list(datapath.ports) if number < ofp.OFPP_MAX]:
                frame, out = lldp_frame(self._names[datapath.id], str(number)), [parser.OFPActionOutput(number)]
                datapath.send_msg(parser.OFPPacketOut(datapath, ofp.OFP_NO_BUFFER, ofp.OFPP_CONTROLLER, out, frame))
            hub.sleep(_INTERVAL_S)


if __name__ == "__main__":
    serve("zcube.controllers.openflow.discovery", sys.argv[2])
