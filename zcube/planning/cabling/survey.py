"""Puts what all devices have heard together, as cables between the plan's ports."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zcube.planning.cabling.dumps import Neighbour, parse_dump
from zcube.planning.cabling.names import MANAGEMENT, Names
from zcube.testbed.errors import InputError, located
from zcube.testbed.formats.cable_table import read_cable_table
from zcube.testbed.formats.listing import End
from zcube.testbed.io.textfile import open_lines, read_text

ALIASES = "aliases.csv"
MAX_CHARACTERS = 50_000_000
_MAC = re.compile(r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)

Wires = dict[End, End]  # each cable twice, once from each end


@dataclass
class Survey:
    heard: dict[End, set[End]] = field(default_factory=lambda: defaultdict(set))  # from either end
    reporting: set[str] = field(default_factory=set)  # the plan's devices that gave a dump
    deaf: set[str] = field(default_factory=set)  # those of them that hear nobody in the fabric
    unnamed: set[End] = field(default_factory=set)  # ports that hear the planned device, but not which port of it
    ignored: int = 0  # neighbours on management ports, and those that are no part of the fabric
    strangers: list[str] = field(default_factory=list)  # dumps of devices that the plan does not have


def read_survey(source: Path, names: Names, plan: Wires, skip: Path | None = None) -> Survey:
    """`source` is a folder with a dump for each device, or a table of cables; the folder may hold tables too."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    dumps: dict[str, list[Neighbour]] = defaultdict(list)
    listed = set()  # a table speaks for both ends of its cables
    for file in files:
        if file.name.startswith(".") or file.name.lower() in (ALIASES, "thumbs.db") or file.is_dir():
            continue
        if skip and file.samefile(skip):
            continue
        name = re.sub(r"(\.(json0?|txt|keyvalue|kv|lldp|log|out|gz))+$", "", file.name, flags=re.IGNORECASE)
        if re.search(r"\.[ct]sv$", name, re.IGNORECASE) or not (source.is_dir() or names.device(name)):
            with open_lines(file) as lines:
                for a, b, *_ in read_cable_table(lines):
                    dumps[a.device].append(Neighbour(a.port, b.device, (b.port,)))
                    listed.add(b.device)
        elif not re.match(r"readme|notes", name, re.IGNORECASE):
            text = read_text(file, MAX_CHARACTERS, "an LLDP dump")
            if text.strip():  # or else the command that should have filled it may have failed
                with located(str(file)):
                    dumps[name] += parse_dump(text)
    found = survey(dumps, names, plan)
    found.reporting |= set(filter(None, map(names.device, listed)))
    if not found.reporting:
        raise InputError(
            f"{source} has no dump of any device in the plan; name each file after its device, like leaf1.json"
        )
    return found


def survey(dumps: dict[str, list[Neighbour]], names: Names, plan: Wires) -> Survey:
    found = Survey()
    vague: list[tuple[End, End]] = []  # the far port is known only by its MAC address

    def in_fabric(end: End) -> bool:
        return names.planned(end) or names.is_switch(end.device)

    def for_management(end: End) -> bool:
        return not names.planned(end) and bool(MANAGEMENT.fullmatch(end.port))

    def join(a: End, b: End) -> None:
        found.heard[a].add(b)
        found.heard[b].add(a)

    for host, neighbours in dumps.items():
        nears = [names.end(host, neighbour.local_port) for neighbour in neighbours]
        devices = set(filter(None, [names.device(host), *(near.device for near in nears if names.planned(near))]))
        found.reporting |= devices
        found.strangers += [host] * (not devices)
        ignored_before = found.ignored
        for near, neighbour in zip(nears, neighbours, strict=True):
            fars = [names.end(neighbour.device, port) for port in neighbour.ports or ("?",)]
            # A description often names the port's peer, so it counts only if it is a port of this very neighbour.
            far = next((end for end in fars if names.planned(end) and (end is fars[0] or end != near)), None)
            far = far or next((end for end in fars if not _MAC.fullmatch(end.port)), fars[0])
            managed = (for_management(near) or for_management(far)) and not (names.planned(near) or names.planned(far))
            if managed or not (in_fabric(near) or in_fabric(far)):
                found.ignored += 1
            elif names.device(far.device) and not names.planned(far) and _MAC.fullmatch(neighbour.ports[0]):
                vague.append((near, far))
            else:
                join(near, far)
        if found.ignored - ignored_before == len(neighbours):
            found.deaf |= devices
    for near, far in _identified(vague, found, plan):
        join(near, far)
    for end, heard in list(found.heard.items()):
        if plan.get(end) in heard:  # a NIC's firmware may speak beside its host
            for other in [other for other in heard if not names.device(other.device)]:
                heard.remove(other)
                found.heard.pop(other, None)
                found.ignored += 1
    return found


def _identified(vague: list[tuple[End, End]], found: Survey, plan: Wires) -> Iterator[tuple[End, End]]:
    """Where the far port is only a MAC address, it is known if it can be only one. Nothing is taken from the plan."""
    between: dict[tuple[str, str], list[End]] = defaultdict(list)
    for near, far in vague:
        between[near.device, far.device].append(near)
    ports: dict[str, list[End]] = defaultdict(list)
    for end in plan:
        ports[end.device].append(end)
    for near, far in vague:
        if any(end.device == far.device for end in found.heard.get(near, ())):
            continue
        back, planned = between[far.device, near.device], plan.get(near)
        if len(back) == len(between[near.device, far.device]) == 1:
            yield near, back[0]
        elif len(ports[far.device]) == 1:
            yield near, ports[far.device][0]
        elif planned and planned.device == far.device:
            found.unnamed.add(near)
        else:
            yield near, far
