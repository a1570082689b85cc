"""Mininet's command line on a working fabric. `interact` runs inside a sandbox."""

import signal
import sys
from typing import Any

from controllers.policy import Policy
from scenarios.engines.labs import LABS
from testbed.emulation.lab import Lab
from testbed.emulation.links import LinkModel
from testbed.emulation.network import CLI, setLogLevel
from testbed.emulation.pfc.agent import start_agent
from testbed.emulation.sandbox import Caller
from testbed.errors import InputError, ZCubeError
from testbed.fabric import parse_gpu
from testbed.routing import Route
from testbed.units import format_rate
from traffic import iperf
from traffic.probe import trace


class _Shell(CLI):
    readlineInited = True  # Mininet would write a history file into the home of whoever typed sudo

    def __init__(self, lab: Lab, policy: Policy) -> None:
        self._lab = lab
        self._policy = policy
        super().__init__(lab.net, stdin=sys.stdin)

    def onecmd(self, line: str) -> Any:
        self._lab.daemons.check()
        try:
            return super().onecmd(line)
        except ZCubeError as error:
            print(f"*** {error}", file=sys.stderr)
            return False

    def waitForNode(self, node: Any) -> None:
        if self.isatty():
            super().waitForNode(node)
        else:  # Mininet would feed the rest of a piped script to the node as keystrokes
            print(node.waitOutput().replace("\r\n", "\n"), end="", flush=True)

    def do_trace(self, line: str) -> None:
        """Send a real packet over each path between two GPUs, and show the switches it crossed.
        Usage: trace g0 g9"""
        fabric = self._lab.fabric
        src, dst = self._pair(line)
        if fabric.same_server(src, dst):
            print("These GPUs share a server, so their transfers use NVLink. Over the fabric:")
        for route in self._policy.candidates(src, dst):
            seen = trace(self._lab, route, timeout_s=1.0)
            crossed = " → ".join(Route(seen.ports).nodes(fabric)) if seen.ports else f"g{src}"
            remark = "" if seen.ports == route.ports else f"; planned: {' → '.join(route.nodes(fabric))}"
            ports = ", ".join(map(fabric.port_name, seen.ports))
            print(f"{crossed}{'' if seen.delivered else ' → lost'}  (out of {ports or 'no port'}{remark})", flush=True)

    def do_iperf(self, line: str) -> None:
        """Measure each path between two GPUs in turn, with iperf3. Mininet's own iperf would wait for ever.
        Usage: iperf g0 g9"""
        for route in self._policy.candidates(*self._pair(line)):
            rate_bps = iperf.measure(self._lab, route, duration_s=2)
            print(f"{' → '.join(route.nodes(self._lab.fabric))}  {format_rate(rate_bps, 3)}", flush=True)

    def _pair(self, line: str) -> tuple[int, int]:
        gpus = [parse_gpu(name, self._lab.fabric.gpus) for name in line.split()]
        if len(gpus) != 2 or gpus[0] == gpus[1]:
            raise InputError("give two different GPUs, such as g0 g1")
        return gpus[0], gpus[1]


def interact(caller: Caller, engine: str, policy: Policy, model: LinkModel) -> None:
    lab = LABS[engine](policy, model)
    fabric = lab.fabric
    agent = start_agent(lab) if model.transport.pfc else None
    print(
        f"{fabric.gpus} GPUs and {len(fabric.switches)} switches are ready ({engine} engine, {lab.datapath} datapath). "
        f"NICs run at {format_rate(fabric.nic_bps / model.rate_scale, 3)}.\n"
        f"Try: trace g0 g{fabric.gpus - 1} | g0 ping -c 3 g{fabric.gpus - 1} | net | help | exit",
        file=sys.stderr,
    )
    caller.report("ready")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    setLogLevel("output")
    _Shell(lab, policy)
    sys.stdout.flush()
    if agent:
        print(f"PFC paused ports {len(agent.stop().pauses):,} times.", file=sys.stderr)
    lab.stop()
