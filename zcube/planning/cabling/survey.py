"""Combines the LLDP neighbours of all devices into cables between the plan's ports."""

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

Wires = dict[End, End]  # the far end for each near end, so every cable appears twice


@dataclass
class Survey:
    # Each port's far ends, as reported by either side.
    heard: dict[End, set[End]] = field(default_factory=lambda: defaultdict(set))
    reporting: set[str] = field(default_factory=set)  # the plan's devices that gave a dump
    without_neighbours: set[str] = field(default_factory=set)  # reporting devices that hear nothing in the fabric
    unnamed: set[End] = field(default_factory=set)  # ports that hear the planned device, but not which port of it
    ignored: int = 0  # the number of neighbours on management ports or outside the fabric
    strangers: list[str] = field(default_factory=list)  # dumps of devices that the plan does not have


def read_survey(source: Path, names: Names, plan: Wires, skip: Path | None = None) -> Survey:
    """Reads `source`: a table of cables, or a folder that has a dump for each device and may also have tables."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    dumps: dict[str, list[Neighbour]] = defaultdict(list)
    listed = set()  # a table counts as a report from both ends of each of its cables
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
            if text.strip():  # an empty file counts as no dump, because the command that wrote it may have failed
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
    mac_only: list[tuple[End, End]] = []  # the far port is known only by its MAC address

    def in_fabric(end: End) -> bool:
        return names.planned(end) or names.is_switch(end.device)

    def for_management(end: End) -> bool:
        return not names.planned(end) and bool(MANAGEMENT.fullmatch(end.port))

    def join(a: End, b: End) -> None:
        found.heard[a].add(b)
        found.heard[b].add(a)

    for host, neighbours in dumps.items():
        near_ends = [names.end(host, neighbour.local_port) for neighbour in neighbours]
        devices = set(filter(None, [names.device(host), *(near.device for near in near_ends if names.planned(near))]))
        found.reporting |= devices
        if not devices:
            found.strangers.append(host)
        ignored_before = found.ignored
        for near, neighbour in zip(near_ends, neighbours, strict=True):
            far_ends = [names.end(neighbour.device, port) for port in neighbour.ports or ("?",)]
            # A port's description often names its peer, so it is used only if it names a port of this neighbour.
            far = next((end for end in far_ends if names.planned(end) and (end is far_ends[0] or end != near)), None)
            far = far or next((end for end in far_ends if not _MAC.fullmatch(end.port)), far_ends[0])
            managed = (for_management(near) or for_management(far)) and not (names.planned(near) or names.planned(far))
            if managed or not (in_fabric(near) or in_fabric(far)):
                found.ignored += 1
            elif names.device(far.device) and not names.planned(far) and _MAC.fullmatch(neighbour.ports[0]):
                mac_only.append((near, far))
            else:
                join(near, far)
        if found.ignored - ignored_before == len(neighbours):
            found.without_neighbours |= devices
    for near, far in _identified(mac_only, found, plan):
        join(near, far)
    for end, heard in list(found.heard.items()):
        if plan.get(end) in heard:  # a NIC's firmware may send LLDP as well as its host
            for other in [other for other in heard if not names.device(other.device)]:
                heard.remove(other)
                found.heard.pop(other, None)
                found.ignored += 1
    return found


def _identified(mac_only: list[tuple[End, End]], found: Survey, plan: Wires) -> Iterator[tuple[End, End]]:
    """Yields the cables whose far port was reported only as a MAC address.

    The far port is identified if only one port is possible. It is never assumed to be the planned one.
    """
    between: dict[tuple[str, str], list[End]] = defaultdict(list)
    for near, far in mac_only:
        between[near.device, far.device].append(near)
    ports: dict[str, list[End]] = defaultdict(list)
    for end in plan:
        ports[end.device].append(end)
    for near, far in mac_only:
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
