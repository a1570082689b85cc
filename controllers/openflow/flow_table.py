"""One switch's OpenFlow table. Only the rules that differ are changed, so no frame arrives at an empty table."""

from typing import Any

from os_ken.ofproto import ether, ofproto_v1_3, ofproto_v1_3_parser

from zcube.testbed.emulation.addresses import masked_match
from zcube.testbed.model.routing import DROP, Rule

ofp, parser = ofproto_v1_3, ofproto_v1_3_parser

Key = tuple[int, int, tuple[tuple[str, Any], ...]]  # table, priority, and the fields that are matched

_TABLE_MISS: Key = (0, 0, ())
_ARP: Key = (0, 1, (("eth_type", ether.ETH_TYPE_ARP),))
_EXACT = "255.255.255.255"


class FlowTable:
    def __init__(self, datapath: Any, arp_to_controller: bool) -> None:
        self.known = False  # whether the switch has listed all that it holds
        self._datapath = datapath
        self._standing = {_TABLE_MISS: DROP} | ({_ARP: ofp.OFPP_CONTROLLER} if arp_to_controller else {})
        self._out_ports: dict[Key, int | None] = {}  # None for a rule that this process did not write

    def learn(self, reply: Any) -> None:
        for flow in reply.body:
            self._out_ports[flow.table_id, flow.priority, tuple(sorted(flow.match.items()))] = None
        self.known = not reply.flags & ofp.OFPMPF_REPLY_MORE

    def become(self, rules: list[Rule]) -> None:
        """Change the table to these rules, then send a barrier. A frame that matches no rule is dropped."""
        wanted = self._standing | {_key(rule): rule.out_port for rule in rules}
        for key, out_port in wanted.items():
            if self._out_ports.get(key) != out_port:
                self._modify(key, instructions=_instructions(out_port))
        for key in self._out_ports.keys() - wanted.keys():
            self._modify(key, command=ofp.OFPFC_DELETE_STRICT, out_port=ofp.OFPP_ANY, out_group=ofp.OFPG_ANY)
        self._out_ports = dict(wanted)
        self._datapath.send_msg(parser.OFPBarrierRequest(self._datapath))

    def _modify(self, key: Key, **how: Any) -> None:
        table, priority, fields = key
        match = parser.OFPMatch(**dict(fields))
        self._datapath.send_msg(
            parser.OFPFlowMod(self._datapath, table_id=table, priority=priority, match=match, **how)
        )


def _key(rule: Rule) -> Key:
    """The rule's key as the switch will list it. A switch leaves out a mask that is all ones."""
    value, mask = masked_match(rule)
    return 0, rule.priority, (("eth_type", ether.ETH_TYPE_IP), ("ipv4_dst", value if mask == _EXACT else (value, mask)))


def _instructions(out_port: int) -> list[Any]:
    if out_port == DROP:
        return []
    output = parser.OFPActionOutput(out_port)
    actions = [output] if out_port == ofp.OFPP_CONTROLLER else [parser.OFPActionDecNwTtl(), output]
    return [parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)]
