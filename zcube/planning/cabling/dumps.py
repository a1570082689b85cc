"""Reads one device's LLDP neighbours: lldpd's json, json0 and keyvalue, or SONiC's table."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from zcube.testbed.errors import InputError

_KEY_VALUE = re.compile(
    r"lldp\.(.+?)\.(via|rid|age|(?:chassis|port|vlan|ppvid|pi|lldp-med|unknown-tlvs|ttl)\b[^=]*?)\s*=(.*)",
    re.IGNORECASE,
)
_PORT_IDS = ("ifname", "local", "ifalias", "mac", "ip")
_DASHED_LINE = re.compile(r"\s*-{2,}(?: +-{2,})+\s*")


class Neighbour(NamedTuple):
    local_port: str
    device: str  # the neighbour's name, or its chassis id if it has no name
    ports: tuple[str, ...]  # every name of the neighbour's port, the most likely one first


def parse_dump(text: str) -> list[Neighbour]:
    """Returns the neighbours in a dump. A shell prompt or a command that was saved with the output is ignored."""
    lines = text.splitlines()
    if start := re.search(r"^\s*\{", text, re.MULTILINE):
        return list(_json(text, start.end() - 1))
    if any(_KEY_VALUE.match(line.strip()) for line in lines):
        return list(_key_values(lines))
    for number, line in enumerate(lines[1:], 1):
        if _DASHED_LINE.fullmatch(line) and "localport" in lines[number - 1].lower().replace(" ", ""):
            return list(_table(lines, number))
    raise InputError("this is not an LLDP dump; save the output of `lldpctl -f json`, or of `show lldp table`")


def _json(text: str, start: int) -> Iterator[Neighbour]:
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
        if "{" in text[end:]:
            raise InputError("it holds several dumps; keep the latest")
        for block in _as_list(document["lldp"]):
            for entry in _as_list(block.get("interface")):
                for name, heard in [(entry["name"], entry)] if isinstance(entry.get("name"), str) else entry.items():
                    yield from (_neighbour(name, one) for one in _as_list(heard))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON ({error.msg}); was the dump cut short?") from error
    except (KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError("this JSON is not lldpd's list of neighbours; save the output of `lldpctl -f json`") from error


def _neighbour(local_port: str, heard: dict[str, Any]) -> Neighbour:
    chassis, port = _as_list(heard["chassis"])[0], _as_list(heard["port"])[0]
    device = (
        _value(chassis.get("name") or chassis["id"]) if "id" in chassis or "name" in chassis else next(iter(chassis))
    )
    return Neighbour(local_port, device, tuple(_value(port[key]) for key in ("id", "descr") if port.get(key)))


def _as_list(value: Any) -> list[Any]:
    """Returns a value as a list. The json0 format always has a list, where json may have a single item or nothing."""
    return value if isinstance(value, list) else [value] if value else []


def _value(field: Any) -> str:
    first = _as_list(field)[0]
    return str(first.get("value", "") if isinstance(first, dict) else first).strip()


def _key_values(lines: list[str]) -> Iterator[Neighbour]:
    heard: list[tuple[int, str, dict[str, str]]] = []
    latest: dict[str, dict[str, str]] = {}  # each interface's latest neighbour; its lines may be apart
    for number, line in enumerate(lines, 1):
        if found := _KEY_VALUE.match(line.strip()):
            name, key = found[1], found[2].lower()
            if name not in latest or (key == "via" and key in latest[name]):
                latest[name] = {}
                heard.append((number, name, latest[name]))
            latest[name].setdefault(key, found[3].strip())
    for number, name, values in heard:
        devices = [values[key] for kind in ("name", *_PORT_IDS) if (key := f"chassis.{kind}") in values]
        ports = tuple(values[key] for kind in (*_PORT_IDS, "descr") if (key := f"port.{kind}") in values)
        if not devices or not ports:
            raise InputError(f"line {number}: the neighbour on {name:.40} has no chassis or no port; was it cut short?")
        yield Neighbour(name, devices[0], ports)


def _table(lines: list[str], dashed_line: int) -> Iterator[Neighbour]:
    """Reads SONiC's table. Cells may be blank or contain spaces, so the line of dashes locates the columns."""
    starts = [dashes.start() for dashes in re.finditer("-+", lines[dashed_line])]

    def cells(line: str) -> list[str]:
        return [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]

    headings, count = [heading.lower().replace(" ", "") for heading in cells(lines[dashed_line - 1])], 0
    for number, line in enumerate(lines[dashed_line + 1 :], dashed_line + 2):
        if total := re.match(r"\s*Total entries displayed:\s*(\d+)", line, re.IGNORECASE):
            if int(total[1]) != count:
                raise InputError(
                    f"line {number}: the total is {total[1]} entries, but there are {count}; dump it again"
                )
            return
        if line.strip(" \t-"):
            row = dict(zip(headings, cells(line), strict=True))
            ports = tuple(filter(None, (row.get("remoteportid"), row.get("remoteportdescr"))))
            if not row.get("localport") or not ports or any(line[start - 1 : start].strip() for start in starts[1:]):
                raise InputError(f"line {number}: this row does not fit the columns; were they wrapped or cut short?")
            count += 1
            yield Neighbour(row["localport"], row.get("remotedevice") or "an unnamed device", ports)
