"""Changes to os-ken's behaviour, without which Ryu's apps go wrong on today's Open vSwitch."""

from typing import Any

from os_ken.base.app_manager import AppManager
from os_ken.controller.controller import Datapath
from os_ken.lib import hub, stplib
from os_ken.ofproto.ofproto_protocol import set_app_supported_versions
from os_ken.ofproto.ofproto_v1_3 import OFP_VERSION, OFPPC_PORT_DOWN
from os_ken.topology.switches import Switches  # this also defines the option --observe-links


def ignore_false_link_ups() -> None:
    """Have spanning tree ignore "link up" for a port that is up.

    Open vSwitch reports a failure in two steps, and the first looks like that. The port would forget that it led to
    the root, and so the tree would not be rebuilt.
    """
    link_up = stplib.Bridge.link_up

    def link_up_if_down(bridge: Any, port: Any) -> None:
        if bridge.ports[port.port_no].state == stplib.PORT_STATE_DISABLE:
            link_up(bridge, port)

    stplib.Bridge.link_up = link_up_if_down


def leave_failed_ports_down() -> None:
    """Let an app bring up only the ports that it took down.

    A failed cable is a port that is set down. Spanning tree clears that flag whenever it sets the others.
    """
    send, lowered = Datapath.send_msg, set()

    def send_msg(datapath: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(message, datapath.ofproto_parser.OFPPortMod) and message.mask & OFPPC_PORT_DOWN:
            port = datapath.id, message.port_no
            if message.config & OFPPC_PORT_DOWN:
                lowered.add(port)
            elif port in lowered:
                lowered.remove(port)
            else:
                message.mask &= ~OFPPC_PORT_DOWN
        return send(datapath, message, *args, **kwargs)

    Datapath.send_msg = send_msg


def prefer_openflow_13(manager: Any) -> None:
    """A switch would agree on 1.5 with an app that allows it, and then refuse os-ken's requests for statistics."""
    if all(OFP_VERSION in (app.OFP_VERSIONS or [OFP_VERSION]) for app in manager.applications.values()):
        set_app_supported_versions(range(1, OFP_VERSION + 1))


def repeat_link_probes() -> None:
    """Keep os-ken's link discovery going, if an app uses it.

    Its loop sleeps with no timeout after a round that probed every port. A probe that reached a switch before
    that switch had its LLDP rule would then never be repeated, and the link never found.
    """
    while True:
        hub.sleep(Switches.LLDP_SEND_PERIOD_PER_PORT)
        for app in list(AppManager.get_instance().applications.values()):
            if isinstance(app, Switches):
                app.lldp_event.set()
