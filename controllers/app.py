"""The os-ken (Ryu) app. It only carries messages: the rules were compiled before it started.

Run as `python -m controllers.app RULES.json PORT`. The file maps each datapath id to its rules. For
each switch the app prints `ready DPID` once a barrier has confirmed them, or a line starting `error`.
"""

import json
import logging
import sys
from pathlib import Path
from typing import Any

from os_ken import cfg
from os_ken.base.app_manager import AppManager, OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from os_ken.ofproto import ether, ofproto_v1_3, ofproto_v1_3_parser

from testbed.addresses import masked_match
from testbed.routing import Rule

ofp, parser = ofproto_v1_3, ofproto_v1_3_parser


def messages(datapath: Any, rules: list[Rule]) -> list[Any]:
    """Empty the switch's table, fill it, and ask for confirmation. What no rule matches is dropped."""
    clear = parser.OFPFlowMod(datapath, command=ofp.OFPFC_DELETE, out_port=ofp.OFPP_ANY, out_group=ofp.OFPG_ANY)
    drop_the_rest = parser.OFPFlowMod(datapath, priority=0)
    forward = [
        parser.OFPFlowMod(
            datapath,
            priority=rule.priority,
            match=parser.OFPMatch(eth_type=ether.ETH_TYPE_IP, ipv4_dst=masked_match(rule)),
            instructions=[
                parser.OFPInstructionActions(
                    ofp.OFPIT_APPLY_ACTIONS, [parser.OFPActionDecNwTtl(), parser.OFPActionOutput(rule.out_port)]
                )
            ],
        )
        for rule in rules
    ]
    return [clear, drop_the_rest, *forward, parser.OFPBarrierRequest(datapath)]


class FabricApp(OSKenApp):
    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        tables = json.loads(Path(sys.argv[1]).read_text())
        self._rules = {int(dpid): [Rule(*rule) for rule in rules] for dpid, rules in tables.items()}

    @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)
    def program(self, event: Any) -> None:
        datapath = event.datapath
        try:
            for message in messages(datapath, self._rules[datapath.id]):
                datapath.send_msg(message)
        except Exception as error:  # os-ken would swallow it, and the lab would wait in vain
            print(f"error programming switch {datapath.id}: {error!r}", flush=True)

    @set_ev_cls(ofp_event.EventOFPBarrierReply, MAIN_DISPATCHER)
    def confirmed(self, event: Any) -> None:
        print(f"ready {event.msg.datapath.id}", flush=True)

    @set_ev_cls(ofp_event.EventOFPErrorMsg, [CONFIG_DISPATCHER, MAIN_DISPATCHER])
    def refused(self, event: Any) -> None:
        message = event.msg
        print(f"error from switch {message.datapath.id}: type {message.type}, code {message.code}", flush=True)


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    cfg.CONF(args=["--ofp-listen-host", "127.0.0.1", "--ofp-tcp-listen-port", sys.argv[2]], default_config_files=[])
    AppManager.run_apps(["controllers.app", "os_ken.controller.ofp_handler"])
