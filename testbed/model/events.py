"""Failures and repairs at set times: as a scenario names them, and as states of one fabric's cables."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, model_validator

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.settings import NotNegative, Rate, Settings
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.fabric import Fabric, cable_of

MAX_FAULTY_CABLES = 2_000_000  # summed over the changes, each of which lists them all

_ACTIONS = ("down", "up", "slow", "restart")


class Event(Settings):
    at_s: Annotated[NotNegative, Field(le=1e6)]
    down: str | None = None
    up: str | None = None
    slow: str | None = None
    rate: Rate | None = None
    restart: Literal["controller"] | None = None

    @model_validator(mode="after")
    def _one_action(self) -> "Event":
        if sum(getattr(self, action) is not None for action in _ACTIONS) != 1:
            raise InputError(f"the event at {self.at_s:g} s needs exactly one of {', '.join(_ACTIONS)}")
        if (self.slow is None) != (self.rate is None):
            raise InputError(f"the event at {self.at_s:g} s: slow and rate go together, like slow: g0-eth0, rate: 50G")
        return self

    def __str__(self) -> str:
        if self.rate:
            return f"{self.slow} slowed to {format_rate(self.rate)}"
        return "controller restarted" if self.restart else f"{self.up} up" if self.up else f"{self.down} down"


@dataclass(frozen=True)
class Change:
    """The state of the whole fabric after all the events of one moment."""

    time_s: float
    description: str
    down: frozenset[int]  # cables
    slowed_bps: dict[int, float]  # by cable
    restarts_controller: bool

    def rates_bps(self, fabric: Fabric) -> list[float]:
        return [self.slowed_bps.get(cable_of(index), port.rate_bps) for index, port in enumerate(fabric.ports)]


_Faults = dict[tuple[frozenset[int], str], Event]  # the events in force, by their cables and action


def timeline(fabric: Fabric, events: Sequence[Event]) -> tuple[Change, ...]:
    """The state of the fabric after each moment that has events.

    Each fault is fixed separately: a switch that comes back does not fix a cable that was cut or slowed.
    """
    faults: _Faults = {}
    changes, faulty_cables = [], 0
    for time_s, group in itertools.groupby(sorted(events, key=lambda event: event.at_s), lambda event: event.at_s):
        together = list(group)
        for event in together:
            with located(f"the event at {time_s:g} s"):
                _apply(fabric, event, faults)
        faulty_cables += sum(len(cables) for cables, _ in faults)
        if faulty_cables > MAX_FAULTY_CABLES:
            raise InputError(
                f"by {time_s:g} s the cables that are down or slow, counted again at each time that has events, "
                f"are over the limit of {MAX_FAULTY_CABLES:,}; give more of the events the same at_s"
            )
        description = ", ".join(map(str, together))
        restarts = any(event.restart for event in together)
        down = frozenset(cable for (cables, _), fault in faults.items() if not fault.rate for cable in cables)
        slowed = sorted((fault.rate, cable) for (cables, _), fault in faults.items() if fault.rate for cable in cables)
        changes.append(Change(time_s, description, down, {cable: rate for rate, cable in reversed(slowed)}, restarts))
    return tuple(changes)


def _apply(fabric: Fabric, event: Event, faults: _Faults) -> None:
    if event.down is not None:
        faults[cables_named(fabric, event.down), "down"] = event
    elif event.up is not None:
        cables = cables_named(fabric, event.up)
        fixed = faults.keys() & {(cables, "down"), (cables, "slow")}
        if not fixed:
            advice = f"use the name of one of these: {', '.join(map(str, faults.values())):.200}"
            raise InputError(f"no earlier event left {event.up} down or slow; {advice if faults else 'check at_s'}")
        for key in fixed:
            del faults[key]
    elif event.slow is not None and event.rate:
        cables = cables_named(fabric, event.slow)
        if event.rate > (full_bps := min(fabric.ports[2 * cable].rate_bps for cable in cables)):
            raise InputError(f"{event.slow} has a cable of {format_rate(full_bps)}; give a lower rate, for each cable")
        faults[cables, "slow"] = event


def cables_named(fabric: Fabric, name: str) -> frozenset[int]:
    """The cables of a node (`leaf1`), of a port (`g3-eth0`), or between two nodes (`leaf1-leaf2`)."""
    if fabric.own_names and (cables := _by_name_in_file(fabric, name.strip().lower())):
        return cables
    first, *rest = re.split(r"\s*[-–]\s*|\s+", name.strip().lower(), maxsplit=1)
    if fabric.switchless and first.startswith("g"):  # a GPU's cables are its router's, from the second port on
        first, *rest = (re.sub("^g", "r", part) for part in (first, *rest))
        rest = [re.sub(r"^eth(\d{1,6})$", lambda port: f"eth{int(port[1]) + 2}", part) for part in rest]
    ports = fabric.ports_of[_node(fabric, first)]
    if rest and rest[0].startswith("eth"):
        chosen = [port for port in ports if fabric.port_name(port).lower() == f"{first}-{rest[0]}"]
        if not chosen:
            known = f"{fabric.port_name(ports[0])} to {fabric.port_name(ports[-1])}"
            raise InputError(f"there is no port {name!r:.40}; {first} has {known}")
    elif rest:
        far = _node(fabric, rest[0])
        chosen = [port for port in ports if fabric.far_node(port) == far]
        if not chosen:
            neighbours = list(dict.fromkeys(fabric.names[fabric.far_node(port)] for port in reversed(ports)))
            shown = ", ".join([*neighbours[:8], "…"] if len(neighbours) > 8 else neighbours)
            raise InputError(f"there is no link between {first} and {rest[0]}; {first} is cabled to {shown}")
    else:
        chosen = list(ports)
    return frozenset(map(cable_of, chosen))


def _by_name_in_file(fabric: Fabric, name: str) -> frozenset[int]:
    """The cables of a custom fabric's `device` or `device:port`, named as in the user's file."""
    device, _, label = name.partition(":")
    return frozenset(
        cable_of(index)
        for index, port in enumerate(fabric.ports)
        if fabric.own_name(port.node).lower() == device and label in ("", fabric.own_ports[index].lower())
    )


def _node(fabric: Fabric, name: str) -> int:
    if name in fabric.names:
        return fabric.names.index(name)
    if name not in (lowered := [known.lower() for known in fabric.names]):
        kinds = [list(names) for _, names in itertools.groupby(fabric.names, lambda name: name.rstrip("0123456789"))]
        known = ", ".join(f"{names[0]} to {names[-1]}" for names in kinds)
        raise InputError(f"there is no GPU or switch {name!r:.40}; this fabric has {known}")
    return lowered.index(name)
