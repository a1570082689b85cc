"""The os-ken (Ryu) app: it hears from the switches which ports are down, and keeps their rules right for that.

Run as `python -m zcube.controllers.openflow.app BRIEFING.pickle PORT`. It keeps nothing that the switches cannot tell
it again, so it may be restarted at any time. Whenever barriers have confirmed every switch's rules it prints
`ready` and the cables that are down. A line that starts with `error` means that it cannot go on.
"""

import sys
from typing import Any

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls

from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.openflow.arp_replies import arp_reply
from zcube.controllers.openflow.briefing import FabricBriefing, read_briefing
from zcube.controllers.openflow.flow_table import FlowTable, ofp, parser
from zcube.controllers.openflow.serve import loud, serve
from zcube.testbed.model.fabric import cable_of


class FabricApp(OSKenApp):
    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        briefing: FabricBriefing = read_briefing()
        self._fabric, self._answers_arp = briefing.paths.fabric, briefing.answers_arp
        self._planned = compile_rules(briefing.paths)
        self._nodes = {self._fabric.datapath_id(node): node for node in self._fabric.switch_nodes}
        self._tables: dict[int, FlowTable] = {}
        self._dead_ports: set[int] = set()
        self._unconfirmed: set[int] = set()  # switches that owe a barrier reply
        self._sent_for: frozenset[int] | None = None  # the dead cables that the latest rules avoid

    @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)
    @loud
    def connected(self, event: Any) -> None:
        datapath = event.datapath
        switch = self._nodes[datapath.id]
        self._tables[switch] = FlowTable(datapath, self._answers_arp)
        self._unconfirmed.discard(switch)
        self._sent_for = None
        for description in list(datapath.ports.values()):
            self._note_port(switch, description)
        datapath.send_msg(parser.OFPFlowStatsRequest(datapath))

    @set_ev_cls(ofp_event.EventOFPFlowStatsReply, MAIN_DISPATCHER)
    @loud
    def listed(self, event: Any) -> None:
        self._tables[self._sender(event)].learn(event.msg)
        self._converge()

    @set_ev_cls(ofp_event.EventOFPPortStatus, MAIN_DISPATCHER)
    @loud
    def port_changed(self, event: Any) -> None:
        self._note_port(self._sender(event), event.msg.desc, gone=event.msg.reason == ofp.OFPPR_DELETE)
        self._converge()

    @set_ev_cls(ofp_event.EventOFPBarrierReply, MAIN_DISPATCHER)
    @loud
    def confirmed(self, event: Any) -> None:
        self._unconfirmed.discard(self._sender(event))
        self._converge()
        if not self._unconfirmed and self._sent_for is not None:
            print("ready", *sorted(self._sent_for), flush=True)

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    @loud
    def asked(self, event: Any) -> None:
        message = event.msg
        if reply := arp_reply(self._fabric, message.data):
            back = [parser.OFPActionOutput(message.match["in_port"])]
            datapath = message.datapath
            datapath.send_msg(parser.OFPPacketOut(datapath, ofp.OFP_NO_BUFFER, ofp.OFPP_CONTROLLER, back, reply))

    @set_ev_cls(ofp_event.EventOFPErrorMsg, [CONFIG_DISPATCHER, MAIN_DISPATCHER])
    def refused(self, event: Any) -> None:
        message = event.msg
        print(f"error from switch {message.datapath.id}: type {message.type}, code {message.code}", flush=True)

    def _sender(self, event: Any) -> int:
        return self._nodes[event.msg.datapath.id]

    def _note_port(self, switch: int, description: Any, gone: bool = False) -> None:
        ports = self._fabric.ports_of[switch]
        if description.port_no > len(ports):
            return  # the bridge's own port
        if gone or description.state & ofp.OFPPS_LINK_DOWN or description.config & ofp.OFPPC_PORT_DOWN:
            self._dead_ports.add(ports[description.port_no - 1])
        else:
            self._dead_ports.discard(ports[description.port_no - 1])

    def _converge(self) -> None:
        """Send the switches their rules, one round at a time. Changes during a round are handled in the next."""
        down = frozenset(map(cable_of, self._dead_ports))
        known = sum(table.known for table in self._tables.values())
        if self._unconfirmed or known < len(self._fabric.switches) or down == self._sent_for:
            return
        print("busy", flush=True)
        for switch, rules in rules_without(self._fabric, self._planned, down).items():
            self._tables[switch].become(rules)
        self._unconfirmed, self._sent_for = set(self._tables), down


if __name__ == "__main__":
    serve("zcube.controllers.openflow.app", sys.argv[2])
