"""`ryu.app.simple_switch_13`: a learning switch for OpenFlow 1.3. Other apps extend it, so its names are Ryu's."""

from typing import Any

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from os_ken.lib.packet.ethernet import ethernet
from os_ken.ofproto import ether

from zcube.controllers.openflow.flow_table import ofp, parser


class _ByDatapath(dict[int, dict[str, int]]):
    """Ryu's versions differ in their keys: the datapath id, or its 16 digits as in a URL. Either finds a table."""

    def __missing__(self, key: object) -> dict[str, int]:
        if not isinstance(key, str):
            raise KeyError(key)
        return self[_number(key)]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(_number(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(_number(key), default)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        return super().setdefault(_number(key), default)


def _number(key: Any) -> Any:
    return int(key, 16) if isinstance(key, str) else key


class SimpleSwitch13(OSKenApp):
    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.mac_to_port = _ByDatapath()

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def switch_features_handler(self, ev: Any) -> None:
        """Have the switch send us every frame that it has no rule for."""
        whole_frame_to_us = parser.OFPActionOutput(ofp.OFPP_CONTROLLER, ofp.OFPCML_NO_BUFFER)
        self.add_flow(ev.msg.datapath, 0, parser.OFPMatch(), [whole_frame_to_us])

    def add_flow(
        self, datapath: Any, priority: int, match: Any, actions: list[Any], buffer_id: int | None = None
    ) -> None:
        datapath.send_msg(
            parser.OFPFlowMod(
                datapath,
                priority=priority,
                match=match,
                instructions=[parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)],
                buffer_id=buffer_id or ofp.OFP_NO_BUFFER,
            )
        )

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    def _packet_in_handler(self, ev: Any) -> None:
        """Note where the sender is. Flood the frame, or add a rule if the receiver's port is known."""
        switch, came_by, frame = ev.msg.datapath, ev.msg.match["in_port"], ev.msg.data
        header = ethernet.parser(frame)[0]
        if header.ethertype == ether.ETH_TYPE_LLDP:
            return
        self.logger.info("packet in %s %s %s %s", switch.id, header.src, header.dst, came_by)
        known = self.mac_to_port.setdefault(switch.id, {})
        known[header.src] = came_by
        onward = [parser.OFPActionOutput(known.get(header.dst, ofp.OFPP_FLOOD))]
        if header.dst in known:
            self.add_flow(switch, 1, parser.OFPMatch(in_port=came_by, eth_src=header.src, eth_dst=header.dst), onward)
        switch.send_msg(parser.OFPPacketOut(switch, ofp.OFP_NO_BUFFER, came_by, onward, frame))
