"""The app that runs beside a user's, and says when the switches have the user's rules."""

from typing import Any

from os_ken.base.app_manager import AppManager, OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.event import EventBase
from os_ken.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from os_ken.lib import hub

from zcube.controllers.openflow.briefing import read_briefing, say


class _Flush(EventBase):
    """A marker event. When an app reaches it, the app has handled every earlier event."""

    def __init__(self) -> None:
        self.reached = hub.Event()


class Watcher(OSKenApp):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._switches = read_briefing().switches
        self._datapaths: dict[int, Any] = {}
        self._dead: set[tuple[int, int]] = set()
        self._changed, self._replies = hub.Event(), hub.Queue()
        hub.spawn(self._watch)

    @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)
    def connected(self, event: Any) -> None:
        self._datapaths[event.datapath.id] = event.datapath
        for port in list(event.datapath.ports.values()):
            self._note_port(event.datapath, port)
        self._changed.set()

    @set_ev_cls(ofp_event.EventOFPPortStatus, MAIN_DISPATCHER)
    def port_changed(self, event: Any) -> None:
        self._note_port(event.msg.datapath, event.msg.desc)
        self._changed.set()

    @set_ev_cls(ofp_event.EventOFPBarrierReply, MAIN_DISPATCHER)
    def confirmed(self, event: Any) -> None:
        self._replies.put((event.msg.datapath.id, event.msg.xid))

    @set_ev_cls(ofp_event.EventOFPErrorMsg, [CONFIG_DISPATCHER, MAIN_DISPATCHER])
    def refused(self, event: Any) -> None:
        message, ofp = event.msg, event.msg.datapath.ofproto
        named = getattr(ofp, "ofp_error_code_to_str", lambda kind, code: f"error type {kind}, code {code}")
        say(f"error datapath {message.datapath.id} refused a message: {named(message.type, message.code)}")

    def _note_port(self, datapath: Any, port: Any) -> None:
        if port.port_no < datapath.ofproto.OFPP_MAX:
            down = port.state & datapath.ofproto.OFPPS_LINK_DOWN
            (self._dead.add if down else self._dead.discard)((datapath.id, port.port_no))

    def _watch(self) -> None:
        while self._changed.wait():
            self._changed.clear()
            dead = len(self._dead)
            if len(self._datapaths) == self._switches:
                for _ in range(3):  # an app may ask the switches something first
                    self._flush()
                say(f"ready {dead}")

    def _flush(self) -> None:
        for app in list(AppManager.get_instance().applications.values()):
            app.event_handlers.setdefault(_Flush, [lambda event: event.reached.set()])
            self.send_event(app.name, flush := _Flush())
            flush.reached.wait()
        awaited = set()
        for datapath in list(self._datapaths.values()):
            datapath.send_msg(barrier := datapath.ofproto_parser.OFPBarrierRequest(datapath))
            awaited.add((datapath.id, barrier.xid))
        while awaited:
            awaited.discard(self._replies.get())
