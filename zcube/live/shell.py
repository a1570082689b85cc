"""Mininet's command line, with extra commands for a live fabric. `interact` runs inside a sandbox."""

import os
import re
import shlex
import shutil
import signal
import sys
import time
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from zcube.live.live_fabric import LiveFabric, paired
from zcube.live.ping_all import ping_all
from zcube.live.setup import LiveSetup
from zcube.live.terminals import CONTROLLER, XtermWanted
from zcube.live.top import busiest_ports
from zcube.live.view.server import Listener
from zcube.live.view.shell_view import showing
from zcube.testbed.emulation.mininet_objects import CLI, setLogLevel
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import InputError, ZCubeError, suggest
from zcube.testbed.io.units import format_rate, format_size, format_time
from zcube.testbed.io.wording import counted
from zcube.testbed.model.outcome import Outcome
from zcube.traffic.sockets import iperf

_TOP_INTERVAL_S = 0.5
_RECONNECTED = "The rules are cleared, and the switches are connecting to your controller again."
_CLEAR = "\033[H\033[2J"


class _Shell(CLI):
    readlineInited = True  # Mininet would write a history file into the home of whoever typed sudo

    def __init__(self, live: LiveFabric, caller: Caller, first_commands: list[str]) -> None:
        self._live, self._caller, self._first_commands = live, caller, first_commands
        self._bursts: list[Future[list[Outcome]]] = []
        super().__init__(live.emulator.net, stdin=sys.stdin)

    def preloop(self) -> None:
        while self._first_commands:
            self.onecmd(self._first_commands.pop(0))

    def onecmd(self, line: str) -> Any:
        try:
            self._live.check()
        except InputError as error:
            print(f"*** {error}", file=sys.stderr)
        try:
            ended = super().onecmd(line)
            self._report_bursts()
            self._live.check()
        except ZCubeError as error:
            print(f"*** {error}", file=sys.stderr)
            ended = line.split()[:1] in (["exit"], ["quit"], ["EOF"])
        sys.stdout.flush()
        return ended

    def default(self, line: str) -> None:
        first, command, _ = self.parseline(line)
        if first == CONTROLLER and first not in self.mn:
            self.do_sh(command)
        else:
            super().default(line)

    def waitForNode(self, node: Any) -> None:
        if self.isatty():
            super().waitForNode(node)
        else:  # Mininet would feed the rest of a piped script to the node as keystrokes
            print(node.waitOutput().replace("\r\n", "\n"), end="", flush=True)

    def do_trace(self, line: str) -> None:
        """Send a real packet over each path between two GPUs, and show the switches it crossed.
        Usage: trace g0 g9"""
        src, dst = _words(line, 2, "trace g0 g9")
        traces, fabric = self._live.trace(src, dst, timeout_s=1.0), self._live.fabric
        if not traces:
            print("They have no path over the fabric.")
        elif fabric.same_server(*(fabric.names.index(traces[0]["planned"][end]) for end in (0, -1))):
            print("These GPUs share a server, so their transfers use NVLink. Over the fabric:")
        for seen in traces:
            ending = " → … a loop" if seen["looped"] else "" if seen["delivered"] else " → lost"
            remark = "" if seen["as_planned"] else f"; planned: {' → '.join(seen['planned'])}"
            if seen["copied"]:
                remark += "; copies went elsewhere too"
            path, ports = (seen[key][: 8 if seen["looped"] else None] for key in ("path", "ports"))
            print(f"{' → '.join(path)}{ending}  (out of {', '.join(ports) or 'no port'}{remark})")

    def do_iperf(self, line: str) -> None:
        """Measure each path between two GPUs in turn, with iperf3. Mininet's own iperf would wait for ever.
        Usage: iperf [g0 g9]; the first and the last if not given"""
        ends = _words(line, 2, "iperf g0 g9") if line.strip() else (0, self._live.fabric.gpus - 1)
        if not self._live.ping(*ends):
            raise InputError("no ping comes back between them, so iperf would wait for ever; try trace")
        for route in self._live.usable_routes(*ends):
            rate_bps = iperf.measure(self._live.emulator, route, duration_s=2)
            print(f"{' → '.join(route.nodes(self._live.fabric))}  {format_rate(rate_bps, 3)}", flush=True)

    def do_pingall(self, line: str) -> None:
        """Ping between all hosts, over any path that they have.
        Usage: pingall [SECONDS to wait for each answer]"""
        (seconds,) = _words(line, 1, "pingall 2", "1")
        if not re.fullmatch(r"\d{1,3}(\.\d+)?", seconds) or not float(seconds):
            raise InputError("give the seconds to wait for an answer, like pingall 2")
        ping_all(self._live, self._live.fabric.names[: self._live.fabric.gpus], float(seconds))

    def do_pingpair(self, line: str) -> None:
        """Ping between the first two hosts."""
        ping_all(self._live, self._live.fabric.names[:2], timeout_s=1.0)

    def do_xterm(self, line: str, term: str = "xterm") -> None:
        """Open a terminal on each node. `zcube attach NODE` does the same in a terminal of your own.
        Usage: xterm g0 leaf1; c0, the controller's place, if not given"""
        nodes, program = line.split() or [CONTROLLER], "xterm" if term == "xterm" else "gnome-terminal"
        if unknown := [node for node in nodes if node != CONTROLLER and node not in self.mn]:
            raise InputError(f"there is no GPU or switch {unknown[0]!r:.40}")
        instead = f"or in another terminal run: zcube attach {nodes[0]}"
        if not os.environ.get("DISPLAY"):
            raise InputError(f"there is no display; log in with ssh -X, {instead}")
        if not shutil.which(program):
            raise InputError(f"{program} is not installed; install it, {instead}")
        for node in nodes:
            self._caller.report(XtermWanted(node, program))

    def do_switch(self, line: str) -> None:
        """Stop or start a switch, as `fail` and `repair` do.
        Usage: switch leaf1 stop | switch leaf1 start"""
        name, action = _words(line, 2, "switch leaf1 stop")
        if name not in (switches := self._live.fabric.names[self._live.fabric.gpus :]):
            raise InputError(f"there is no switch {name!r:.40}; {suggest(name, switches):.200}")
        if action not in ("stop", "start"):
            raise InputError(f"write it like: switch {name} stop, or start")
        self._live.set_failed(name, action == "stop")

    def do_link(self, line: str) -> None:
        """Take the link between two nodes down or up, as `fail` and `repair` do.
        Usage: link g0 leaf1 down | link g0 leaf1 up"""
        near, far, action = _words(line, 3, "link g0 leaf1 down")
        if action not in ("down", "up"):
            raise InputError("write it like: link g0 leaf1 down, or up")
        self._live.set_failed(f"{near} {far}", action == "down")

    def do_reload(self, line: str) -> None:
        """Clear the switches' rules and start your app again, as its file is now. The fabric stays up.
        Usage: reload [OTHER_APP.py ...]"""
        self._live.reload(_split(line))
        print("The controller has started again." if not self._live.setup.controller.remote_ports else _RECONNECTED)

    def do_rules(self, line: str) -> None:
        """Show a switch's rules, the highest priority first.
        Usage: rules leaf1"""
        rules = self._live.rules(*_words(line, 1, "rules leaf1"))
        width = max((len(rule["match"]) for rule in rules), default=5)
        print(f"Priority  Packets  {'Match':<{width}}  Action")
        for rule in rules:
            packets = "–" if rule["packets"] is None else rule["packets"]
            print(f"{rule['priority']:>8}  {packets:>7}  {rule['match']:<{width}}  {rule['action']}")

    def do_burst(self, line: str) -> None:
        """Start transfers in the background, to one receiver or to one receiver for each sender.
        The size is the number of bytes that are really sent; it is not scaled.
        Usage: burst g0,g1,g2 g31 [5MB]"""
        senders, receivers, size = _words(line, 3, "burst g0,g1,g2 g31 5MB", "5MB")
        self._bursts.append(self._live.start_burst(paired(senders, receivers), size))
        print("Sending. `top` shows the queues, and `wait` waits for the end.")

    def do_wait(self, line: str) -> None:
        """Wait until every burst has ended."""
        for burst in self._bursts:
            burst.exception()

    def do_top(self, line: str) -> None:
        """Watch the busiest ports: their rates, queues and pauses. Ctrl-C ends it sooner.
        Usage: top [SECONDS]"""
        (seconds,) = _words(line, 1, "top 10", "10" if self.isatty() else "1")
        if not seconds.isdecimal():
            raise InputError("give whole seconds, like top 10")
        before, before_s = self._live.ports(), time.monotonic()
        with suppress(KeyboardInterrupt):
            for _ in range(round(int(seconds[:6]) / _TOP_INTERVAL_S)):
                time.sleep(_TOP_INTERVAL_S)
                now, now_s = self._live.ports(), time.monotonic()
                table = busiest_ports(before, now, now_s - before_s)
                print(_CLEAR + table if sys.stdout.isatty() else table, flush=True)
                before, before_s = now, now_s

    def do_fail(self, line: str) -> None:
        """Take down a switch, a port or the link between two nodes, and wait for the new rules.
        Usage: fail leaf1 | fail g0-eth1 | fail leaf1 leaf2"""
        self._live.set_failed(line, True)

    def do_repair(self, line: str) -> None:
        """Bring back what `fail` took down.
        Usage: repair leaf1"""
        self._live.set_failed(line, False)

    def do_capture(self, line: str) -> None:
        """Record a port or a node for Wireshark, until `capture stop` or until the shell exits.
        Usage: capture leaf1-eth9 FILE.pcap | capture stop"""
        if line.strip() == "stop":
            print(_stop_capture(self._live) or "No capture is running.")
        else:
            where, file = _words(line, 2, "capture leaf1-eth9 leaf1.pcap")
            self._live.start_capture(where, Path(file))

    def do_log(self, line: str) -> None:
        """Show the last lines that your own controller has printed."""
        if self._live.setup.controller.remote_ports:
            raise InputError("a remote controller prints in its own terminal")
        print(*self._live.controller_output()[-40:], sep="\n")

    def _report_bursts(self) -> None:
        names = self._live.fabric.names
        for burst in [burst for burst in self._bursts if burst.done()]:
            self._bursts.remove(burst)
            for outcome in burst.result():
                sent = outcome.transfer
                took = f"in {format_time(outcome.completion_s)}" if outcome.completion_s else "did not arrive"
                remark = ": no path is left" if outcome.cut_off else ", rerouted" if outcome.interruptions else ""
                print(f"{names[sent.src]} → {names[sent.dst]}: {format_size(sent.size_bytes)} {took}{remark}")


def interact(caller: Caller, setup: LiveSetup, listener: Listener | None, xterms: bool) -> None:
    """With a `listener`, the live view is served there. With `xterms`, every node gets a terminal."""
    live = LiveFabric(caller, setup, watched=bool(listener))
    live.emulator.start_shells()
    with showing(live, listener) if listener else nullcontext():
        print(_greeting(live), file=sys.stderr)
        caller.report("ready")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        setLogLevel("output")
        _Shell(live, caller, [f"xterm {CONTROLLER} {' '.join(live.fabric.names)}"] if xterms else [])
    if stopped := _stop_capture(live):
        print(stopped, flush=True)
    if setup.model.transport.pfc:
        print(f"PFC paused ports {sum(live.emulator.pause_counts):,} times.", file=sys.stderr)
    live.close()


def _greeting(live: LiveFabric) -> str:
    fabric, setup = live.fabric, live.setup
    first, *others, last = fabric.names[: fabric.gpus]
    nics_bps = [fabric.capacity_bps(gpu) / setup.model.rate_scale for gpu in range(fabric.gpus)]
    return (
        f"{fabric.gpus} {'hosts' if fabric.hosts else 'GPUs'} and {counted(len(fabric.boxed_switches), 'switch')} "
        f"are ready ({setup.engine} engine, {live.emulator.datapath} datapath). "
        f"NICs run at {' to '.join(dict.fromkeys(format_rate(rate(nics_bps), 3) for rate in (min, max)))}.\n"
        f"Try: trace {first} {last} | rules {fabric.switches[0].name} | "
        f"burst {','.join([first, *others[:1]])} {last} | top | help | exit"
    )


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError("a quotation mark is not closed") from error


def _words(line: str, count: int, example: str, last: str | None = None) -> list[str]:
    """Splits a command's arguments into `count` words. `last` is the default for the last word."""
    words = _split(line)
    if last and len(words) == count - 1:
        words.append(last)
    if len(words) != count:
        raise InputError(f"write it like: {example}")
    return words


def _stop_capture(live: LiveFabric) -> str | None:
    done = live.stop_capture()
    return done and f"{counted(done[1], 'frame')} in {done[0]}."
