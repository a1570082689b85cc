"""Mininet's command line, with extra commands for a live fabric. `interact` runs inside a sandbox."""

import shlex
import signal
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from zcube.live.live_fabric import LiveFabric
from zcube.live.setup import LiveSetup
from zcube.testbed.emulation.mininet_objects import CLI, setLogLevel
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import InputError, ZCubeError
from zcube.testbed.io.units import format_rate, format_size, format_time
from zcube.testbed.io.wording import counted
from zcube.traffic.sockets import iperf

_TOP_PORTS = 12
_TOP_INTERVAL_S = 0.5
_CLEAR = "\033[H\033[2J"


class _Shell(CLI):
    readlineInited = True  # Mininet would write a history file into the home of whoever typed sudo

    def __init__(self, live: LiveFabric) -> None:
        self._live = live
        self._bursts: list[Future[list[dict[str, Any]]]] = []
        super().__init__(live.emulator.net, stdin=sys.stdin)

    def onecmd(self, line: str) -> Any:
        self._live.emulator.daemons.check()
        try:
            ended = super().onecmd(line)
            self._report_bursts()
            self._live.check()
        except ZCubeError as error:
            print(f"*** {error}", file=sys.stderr)
            ended = line.split()[:1] in (["exit"], ["quit"], ["EOF"])
        sys.stdout.flush()
        return ended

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
            print("These GPUs have no path over the fabric.")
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
        Usage: iperf g0 g9"""
        for route in self._live.routes(*_words(line, 2, "iperf g0 g9")):
            rate_bps = iperf.measure(self._live.emulator, route, duration_s=2)
            print(f"{' → '.join(route.nodes(self._live.fabric))}  {format_rate(rate_bps, 3)}", flush=True)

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
        sources, destinations = senders.split(","), receivers.split(",")
        if len(destinations) not in (1, len(sources)):
            raise InputError("give one receiver, or one for each sender")
        self._bursts.append(self._live.start_burst(list(zip(sources, destinations * len(sources), strict=False)), size))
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
                table = _top(before, now, now_s - before_s)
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
        print(*self._live.controller_output()[-40:], sep="\n")

    def _report_bursts(self) -> None:
        while self._bursts and self._bursts[0].done():
            for transfer in self._bursts.pop(0).result():
                took = f"in {format_time(transfer['time_s'])}" if transfer["time_s"] else "did not arrive"
                print(f"{transfer['src']} → {transfer['dst']}: {format_size(transfer['bytes'])} {took}")


def interact(caller: Caller, setup: LiveSetup) -> None:
    live = LiveFabric(setup)
    live.emulator.start_shells()
    fabric, last = live.fabric, live.fabric.gpus - 1
    print(
        f"{fabric.gpus} GPUs and {len(fabric.boxed_switches)} switches are ready ({setup.engine} engine, "
        f"{live.emulator.datapath} datapath). NICs run at {format_rate(fabric.nic_bps / setup.model.rate_scale, 3)}.\n"
        f"Try: trace g0 g{last} | rules {fabric.switches[0].name} | burst g0,g1 g{last} | top | help | exit",
        file=sys.stderr,
    )
    caller.report("ready")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    setLogLevel("output")
    _Shell(live)
    if stopped := _stop_capture(live):
        print(stopped, flush=True)
    if setup.model.transport.pfc:
        print(f"PFC paused ports {sum(live.emulator.pause_counts):,} times.", file=sys.stderr)
    live.close()


def _words(line: str, count: int, example: str, last: str | None = None) -> list[str]:
    """Splits a command's arguments into `count` words. `last` is the default for the last word."""
    with suppress(ValueError):
        words = shlex.split(line)
        if last and len(words) == count - 1:
            words.append(last)
        if len(words) == count:
            return words
    raise InputError(f"write it like: {example}")


def _stop_capture(live: LiveFabric) -> str | None:
    done = live.stop_capture()
    return done and f"{counted(done[1], 'frame')} in {done[0]}."


def _top(before: list[dict[str, Any]], now: list[dict[str, Any]], interval_s: float) -> str:
    rows = [
        (
            new["queued_bytes"],
            8 * (new["sent_bytes"] - old["sent_bytes"]) / interval_s,
            new["pauses"] - old["pauses"],
            new,
        )
        for old, new in zip(before, now, strict=True)
    ]
    busiest = sorted((row for row in rows if any(row[:3])), key=lambda row: row[:3], reverse=True)[:_TOP_PORTS]
    lines = [f"{'Port':<26}{'Rate':>11}{'Pauses':>8}{'Drops':>7}{'Queued':>9}"]
    for queued, rate_bps, pauses, port in busiest:
        name, bar = f"{port['port']} → {port['to']}", "█" * round(16 * queued / (busiest[0][0] or 1))
        lines.append(
            f"{name:<26}{format_rate(rate_bps, 3):>11}{pauses:>8}{port['drops']:>7}{format_size(queued):>9} {bar}"
        )
    return "\n".join(lines if busiest else ["Every port is idle."])
