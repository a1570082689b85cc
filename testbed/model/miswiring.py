"""Cabling mistakes that are made on purpose, for the cabling check to find."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field, model_validator

from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import Count, Settings
from zcube.testbed.model.fabric import Fabric, Port, cable_of

_ACTIONS = ("swap", "unplug", "move", "random")


class Mistake(Settings):
    swap: tuple[str, str] | None = None
    unplug: str | None = None
    move: str | None = None
    to: Annotated[Count, Field(le=9999)] | None = None  # a free port of the same switch
    random: Annotated[Count, Field(le=1000)] | None = None

    @model_validator(mode="after")
    def _one_action(self) -> "Mistake":
        actions = sum(getattr(self, action) is not None for action in _ACTIONS)
        if actions != 1 or (self.move is None) != (self.to is None):
            raise InputError(
                "each needs one of swap: [PORT, PORT], unplug: PORT, move: PORT with to: NUMBER, or random: N"
            )
        return self


def miswired(fabric: Fabric, mistakes: Sequence[Mistake], seed: int) -> Fabric:
    """A copy of the fabric with these mistakes. They are made at switch ports, and no cable gets more than one."""
    if fabric.switchless:
        raise InputError("a switchless fabric has no switch ports to miswire")
    rng, ports = random.Random(f"{seed}/miswire"), list(fabric.ports)
    untouched = {fabric.port_name(port): port for switch in fabric.switch_nodes for port in fabric.ports_of[switch]}
    known, unplugged = set(untouched), set()

    def take(name: str) -> int:
        if (port := untouched.get(name.lower())) is None:
            why = (
                "its cable has a mistake already"
                if name.lower() in known
                else f"name a switch's port, like {min(known)}"
            )
            raise InputError(f"cannot miswire {name!r:.40}: {why}")
        for end in (2 * cable_of(port), 2 * cable_of(port) + 1):
            untouched.pop(fabric.port_name(end), None)
        return port

    def drawn() -> Mistake:
        if not untouched:
            raise InputError("the fabric has too few cables for so many mistakes; ask for fewer")
        name, port = rng.choice(list(untouched.items()))
        node = fabric.ports[port].node
        same_switch = [other for other, end in untouched.items() if end != port and fabric.ports[end].node == node]
        free = 1 + max(end.number for end in (*ports, *fabric.ports) if end.node == node)
        swaps = [Mistake(swap=(name, rng.choice(same_switch)))] if same_switch else []
        return rng.choice([*swaps, Mistake(unplug=name), Mistake(move=name, to=free)])

    def make(mistake: Mistake) -> None:
        if mistake.swap:
            a, b = map(take, mistake.swap)
            ports[a], ports[b] = Port(*ports[b][:2], ports[a].rate_bps), Port(*ports[a][:2], ports[b].rate_bps)
        elif mistake.unplug:
            unplugged.add(cable_of(take(mistake.unplug)))
        elif mistake.move and mistake.to:
            port = take(mistake.move)
            if any(
                end[:2] == (ports[port].node, mistake.to) and cable_of(i) not in unplugged
                for i, end in enumerate(ports)
            ):
                raise InputError(f"cannot move {mistake.move} to port {mistake.to}, which has a cable; use swap")
            ports[port] = ports[port]._replace(number=mistake.to)

    for mistake in mistakes:
        make(mistake)
    for _ in range(sum(mistake.random or 0 for mistake in mistakes)):
        make(drawn())
    left = tuple(port for index, port in enumerate(ports) if cable_of(index) not in unplugged)
    return replace(fabric, ports=left, own_names=(), own_ports=())
