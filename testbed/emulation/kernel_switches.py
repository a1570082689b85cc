"""Switches made of the kernel's own forwarding: a namespace each, with the rules as routes."""

from collections.abc import Callable, Iterator

from zcube.testbed.emulation import hosts
from zcube.testbed.emulation.addresses import LANE_PREFIX_LENGTH, PORTS_WITH_PREFIX, address, network
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.namespaces import set_sysctls
from zcube.testbed.emulation.processes import batch
from zcube.testbed.model.routing import DROP, Rule, Rules


class KernelSwitches:
    """The `ControlPlane` of the `linux` engine. There is no controller: the emulator writes the routes itself."""

    def __init__(self, emulator: Emulator, rules_without: Callable[[frozenset[int]], Rules]) -> None:
        self._emulator = emulator
        self._rules_without = rules_without
        self._down: frozenset[int] = frozenset()
        self._rules = emulator.forwarding.rules
        fabric = emulator.fabric
        emulator.datapath = "kernel"
        for switch in fabric.switch_nodes:
            lines = ["link set lo up"]
            lines += [line for port in fabric.ports_of[switch] for line in hosts.port_up(fabric.port_name(port))]
            with emulator.inside(switch):
                set_sysctls({"ipv4/ip_forward": 1, "ipv4/conf/all/send_redirects": 0})
                batch("ip", lines + self._changes(switch, [], self._rules[switch]))

    def expect(self, down: frozenset[int]) -> None:
        """Change the routes now. The kernel deletes a dead port's routes, and a wider route could then make a loop."""
        self.settle(down)

    def settle(self, down: frozenset[int]) -> None:
        if down == self._down:
            return
        rules = self._rules_without(down)
        for switch in rules:
            if lines := self._changes(switch, self._rules[switch], rules[switch]):
                with self._emulator.inside(switch):
                    batch("ip", lines)
        self._down, self._rules = down, rules

    def restart(self) -> None:
        pass

    def _changes(self, switch: int, old: list[Rule], new: list[Rule]) -> list[str]:
        fabric = self._emulator.fabric
        names = {fabric.ports[port].number: fabric.port_name(port) for port in fabric.ports_of[switch]}

        def routes(rules: set[Rule]) -> dict[str, int]:
            sizes = len(fabric.ports_of[0]), self._emulator.forwarding.lanes
            return {prefix: rule.out_port for rule in rules for prefix in prefixes(rule, *sizes)}

        stale, fresh = routes(set(old) - set(new)), routes(set(new) - set(old))
        return [
            f"route replace blackhole {prefix}" if out == DROP else f"route replace {prefix} {hosts.via(names[out])}"
            for prefix, out in fresh.items()
        ] + [f"route delete {prefix}" for prefix in stale.keys() - fresh.keys()]


def prefixes(rule: Rule, nic_ports: int, lanes: int) -> Iterator[str]:
    """A rule as prefixes. Routes cannot skip bits, so each NIC port or lane left open is spelled out."""
    for nic_port in range(nic_ports) if rule.nic_port is None else [rule.nic_port]:
        for lane in range(lanes) if rule.lane is None else [rule.lane]:
            if rule.gpu is None and nic_port < PORTS_WITH_PREFIX:
                yield f"{network(nic_port, lane)}/{LANE_PREFIX_LENGTH}"
            elif rule.gpu is not None:
                yield f"{address(rule.gpu, nic_port, lane)}/32"
