"""Reads simulators' flow files: those of HPCC's ns-3 model and of ConWeave's, and htsim's connection matrix."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.textfile import fields_by_line, whole_numbers
from zcube.testbed.io.wording import counted, some
from zcube.traffic.workloads.base.settings import check_transfer_count
from zcube.traffic.workloads.common.size_distribution import is_size_distribution

TimeUnit = Literal["ps", "ns", "us", "ms", "s"]

_PER_SECOND = {"ps": 10**12, "ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1}
_NUMBER = re.compile(r"\d+\.?\d*([eE][-+]?\d\d?)?|\.\d+")
_HTSIM_COUNTS = ("nodes", "connections", "triggers", "failures")
# Broadcom's htsim counts starts in picoseconds, and uet-htsim in microseconds, in the same syntax.
_TOO_EARLY_FOR_PS = 10_000  # 10 ns, in which a link cannot send one packet
_TOO_LATE_FOR_US = 1_000_000  # a second, which is longer than nearly any packet simulation


class Flow(NamedTuple):
    start_s: float
    src: int
    dst: int
    size_bytes: int


NumberedFlows = Iterator[tuple[int, Flow]]  # each flow with its line number


def flow_reader(head: Sequence[str]) -> Callable[[Iterator[str]], NumberedFlows] | None:
    """Return the reader for a file that begins with these lines, or None if it is no simulator's."""
    rows = [fields for _, fields in fields_by_line(iter(head))]
    if len(rows) < 2:
        return None
    if len(rows[0]) == 2 and rows[0][0].lower() in _HTSIM_COUNTS:
        return read_htsim
    if is_size_distribution(head):
        return _refuse_size_distribution
    is_hpcc = len(rows[0]) == 1 and len(rows[1]) > 2 and (rows[0][0] + rows[1][0]).isdecimal()
    return read_hpcc if is_hpcc else None


def read_hpcc(lines: Iterator[str]) -> NumberedFlows:
    """Like the simulators, read only as many flows as the first line states. ConWeave's flows have no port."""
    rows = fields_by_line(lines)
    (count,) = whole_numbers(next(rows)[1])
    found, width, priorities = 0, 0, set()
    for line, fields in itertools.islice(rows, count):
        width = width or (5 if len(fields) == 5 else 6)
        with located(f"line {line}"):
            if len(fields) != width:
                example = "2 1 3 100 200000000 2.5" if width == 6 else "2 1 3 200000000 2.5"
                raise InputError(f"expected flow {found + 1:,} of {count:,}, like {example}")
            src, dst, priority, *_, size_bytes = whole_numbers(fields[:-1])
            flow = Flow(_parse_time(fields[-1]), src, dst, size_bytes)
        found += 1
        priorities.add(priority)
        yield line, flow
    _check_count(count, found)
    _remark_on_priorities(len(priorities))
    _remark_on_uncounted(rows, count)


def read_htsim(lines: Iterator[str], time_unit: TimeUnit | None = None) -> NumberedFlows:
    counts, priorities = {}, set()
    unread: set[str] = set()
    flows: list[tuple[int, Flow]] = []  # with their starts in the file's unit
    for line, (first, *rest) in fields_by_line(lines):
        with located(f"line {line}"):
            if first.lower() in _HTSIM_COUNTS and len(rest) == 1:
                (counts[first.lower()],) = whole_numbers(rest)
                continue
            if re.search("trigger|^failure", " ".join([first, *rest]), re.IGNORECASE):
                raise InputError("triggers and failures are not read; give each connection a start time")
            values = _htsim_values(rest)
            if not (pair := re.fullmatch(r"(\d+)->(\d+)", first)) or not {"start", "size"} <= values.keys():
                raise InputError("expected a connection, like 3->6 id 1 start 0 size 2000000")
            flows.append((line, Flow(_parse_time(values["start"]), *whole_numbers([*pair.groups(), values["size"]]))))
            check_transfer_count(len(flows))
        priorities.add(values.get("prio"))
        unread |= values.keys() - {"id", "start", "size", "prio"}
    _check_count(counts.get("connections", len(flows)), len(flows))
    _remark_on_priorities(len(priorities))
    if unread:
        remark(f"Ignored in its connections: {some([f'{key!r:.40}' for key in sorted(unread)])}.")
    per_second = _PER_SECOND[time_unit or _htsim_unit(max((flow.start_s for _, flow in flows), default=0))]
    for line, flow in flows:
        yield line, flow._replace(start_s=flow.start_s / per_second)


def _htsim_values(words: list[str]) -> dict[str, str]:
    """A connection's keys and values. uet-htsim's `msg` may have no value."""
    values: dict[str, str] = {}
    remaining = [word.lower() for word in reversed(words)]
    while remaining:
        key = remaining.pop()
        if key in values:
            raise InputError(f"{key!r:.40} is given twice; keep one")
        has_value = remaining and (key != "msg" or remaining[-1].isdecimal())
        values[key] = remaining.pop() if has_value else ""
    return values


def _htsim_unit(latest_start: float) -> TimeUnit:
    if 0 < latest_start < _TOO_EARLY_FOR_PS:
        remark(
            f"Start times are read as microseconds, as uet-htsim does, since the latest is only {latest_start:g}. "
            "Broadcom's htsim would read picoseconds; for that, set workload.time_unit to ps."
        )
        return "us"
    if 0 < latest_start < _TOO_LATE_FOR_US:
        remark(
            "Start times are read as picoseconds, as Broadcom's htsim does, so all flows start within 1 µs. "
            "They may be microseconds, as in uet-htsim; for that, set workload.time_unit to us."
        )
    return "ps"


def _refuse_size_distribution(lines: Iterator[str]) -> NumberedFlows:
    raise InputError(
        "this is a flow-size distribution (a CDF of sizes), with no senders, receivers or times; to draw flows "
        "from it, use {type: random-flows, cdf: FILE}"
    )


def _remark_on_priorities(priorities: int) -> None:
    if priorities > 1:
        remark(f"The flows have {priorities:,} priorities, which are ignored: the testbed has one class of traffic.")


def _remark_on_uncounted(rest: Iterator[tuple[int, list[str]]], stated: int) -> None:
    """Many files end in prose, which is no fault. A further flow is."""
    extra = (line for line, fields in rest if len(fields) >= 5 and all(map(_NUMBER.fullmatch, fields[:5])))
    if first := next(extra, None):
        listed = stated + 1 + sum(1 for _ in extra)
        remark(
            f"The first line counts {counted(stated, 'flow')}, but {listed:,} are listed. As in the simulator, "
            f"those from line {first} on are ignored; to use them, correct the count."
        )


def _parse_time(text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise InputError(f"the start is {text!r:.40}; it must be a number, zero or more")
    return float(text)


def _check_count(stated: int, found: int) -> None:
    if stated != found:
        raise InputError(f"the header states {stated:,} flows, but the file has {found:,}; correct the count")
