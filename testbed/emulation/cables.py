"""Cuts, mends and slows the cables of a running lab."""

from collections.abc import Callable, Iterable

from testbed.emulation import hosts, links
from testbed.emulation.lab import Lab
from testbed.emulation.namespaces import inside
from testbed.emulation.processes import batch
from testbed.events import Change
from testbed.fabric import cable_of


def set_rates(lab: Lab, before: dict[int, float], change: Change) -> None:
    """`before` holds the cables that were slow until now."""
    rates_bps = change.rates_bps(lab.fabric)

    def commands(port: int) -> list[str]:
        return [links.shaper("change", lab.fabric.port_name(port), lab.model.wire_bps(rates_bps[port]))]

    _on_cables(lab, "tc", (cable for cable, _ in before.items() ^ change.slowed_bps.items()), commands)


def set_down(lab: Lab, before: frozenset[int], down: frozenset[int]) -> None:
    """Returns once the switches have the rules for it. A NIC's end stays up, and only loses its carrier."""
    fabric = lab.fabric

    def commands(port: int) -> list[str]:
        name = fabric.port_name(port)
        if fabric.tier(port) == "nic":
            return []
        if cable_of(port) in down:
            return [f"link set {name} down"]
        return hosts.port_up(name) if lab.switch_namespaces else [f"link set {name} up"]

    lab.control.expect(before | down)
    _on_cables(lab, "ip", before ^ down, commands)
    lab.control.settle(down)


def _on_cables(lab: Lab, program: str, cables: Iterable[int], commands: Callable[[int], list[str]]) -> None:
    chosen = set(cables)
    for pid, ports in lab.ports_by_namespace().items():
        if lines := [line for port in ports if cable_of(port) in chosen for line in commands(port)]:
            with inside(pid):
                batch(program, lines)
