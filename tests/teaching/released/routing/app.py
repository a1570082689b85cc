"""ZCube's routing as an os-ken app."""

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import CONFIG_DISPATCHER, set_ev_cls
from os_ken.ofproto import ether, ofproto_v1_3

N, K = 12, 4
M = N // K


class ZCube(OSKenApp):
    OFP_VERSIONS = (ofproto_v1_3.OFP_VERSION,)

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def connected(self, event):
        datapath = event.msg.datapath
        leaf = datapath.id - N + 1
        for g in range(N):
            port0, port1 = f"10.0.0.{g + 1}", f"10.64.0.{g + 1}"
            if leaf == 2 * (g % M) + 1:
                forward(datapath, port0, 1 + g // M)
            if leaf == 2 * (g // K) + 2:
                forward(datapath, port1, 1 + g % K)
            if leaf % 2:
                forward(datapath, port1, K + 1 + g // K)
            else:
                forward(datapath, port0, K + 1 + g % M)


def forward(datapath, address, port):
    """Add a rule that makes the switch send packets for `address` out of `port`."""
    ofp, parser = datapath.ofproto, datapath.ofproto_parser
    match = parser.OFPMatch(eth_type=ether.ETH_TYPE_IP, ipv4_dst=address)
    actions = [parser.OFPActionDecNwTtl(), parser.OFPActionOutput(port)]
    instructions = [parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)]
    datapath.send_msg(parser.OFPFlowMod(datapath, priority=100, match=match, instructions=instructions))
