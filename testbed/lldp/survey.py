"""Puts what all devices have heard together, as cables between the plan's ports."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from testbed.errors import InputError, located
from testbed.formats.cable_table import read_cable_table
from testbed.formats.listing import End
from testbed.lldp.dumps import Neighbour, parse_dump
from testbed.lldp.names import MANAGEMENT, Names
from testbed.textfile import open_lines, read_text

ALIASES = "aliases.csv"
MAX_CHARACTERS = 50_000_000
_MAC = re.compile(r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)

Wires = dict[End, End]  # each cable twice, once from each end


@dataclass
class Survey:
    heard: dict[End, set[End]] = field(default_factory=lambda: defaultdict(set))  # from either end
    reporting: set[str] = field(default_factory=set)  # the plan's devices that gave a dump
    ignored: int = 0  # neighbours on management ports, and those that are no part of the fabric
    strangers: list[str] = field(default_factory=list)  # dumps of devices that the plan does not have


def read_survey(source: Path, names: Names, plan: Wires, skip: Path | None = None) -> Survey:
    """`source` is a folder with a dump for each device, or a table of cables; the folder may hold tables too."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    dumps: dict[str, list[Neighbour]] = defaultdict(list)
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
                    dumps.setdefault(b.device, [])
        elif not re.match(r"readme|notes", name, re.IGNORECASE):
            text = read_text(file, MAX_CHARACTERS, "an LLDP dump")
            with located(str(file)):
                dumps[name] += parse_dump(text)
    found = survey(dumps, names, plan)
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
    for near, far in vague:
        if not any(end.device == far.device for end in found.heard.get(near, ())):
            join(near, plan[near] if near in plan and plan[near].device == far.device else far)
    return found
