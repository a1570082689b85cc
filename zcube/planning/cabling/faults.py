"""Compares the cables that were heard with the plan, and finds the fewest moves that mend them.

A port has at most one wrong cable and one absent cable, so the two kinds alternate along chains and rings.
Each wrong cable must be touched at least once; in a chain or ring, moving one of its ends is enough.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zcube.planning.cabling.survey import Survey, Wires
from zcube.testbed.formats.listing import GPU_NAME, End, natural


class Move(NamedTuple):
    action: str  # move the plug in `a` to `b`; or add or remove the cable between them
    a: End
    b: End


class Fault(NamedTuple):
    kind: str
    device: str
    port: str | None
    problem: str
    fix: str
    moves: tuple[Move, ...] = ()


def find_faults(plan: Wires, survey: Survey) -> list[Fault]:
    """Their fixes are to be carried out in this order."""
    silent = _silent(plan, survey)
    faults = [_silent_fault(device, heard) for device, heard in silent.items()]
    actual: Wires = {}
    for end, heard in survey.heard.items():
        if len(heard) > 1:
            problem = f"{end} is said to lead to {' and to '.join(map(str, sorted(heard)))}"
            faults.append(Fault("conflict", *end, problem, "dump these devices again: LLDP remembers a moved cable"))
        elif len(survey.heard[far := next(iter(heard))]) == 1:
            actual[end] = far
    if unnamed := sorted(end for end in survey.unnamed if end not in survey.heard):
        problem = f"{len(unnamed):,} ports, such as {unnamed[0]}, hear the planned device but not which of its ports"
        fix = "have those neighbours run `lldpcli configure lldp portidsubtype ifname`, or give aliases for their ports"
        faults.append(Fault("unchecked", *unnamed[0], problem, fix))
    unsure = {end for end in survey.heard if end not in actual}.union(unnamed)
    listening = survey.reporting - silent.keys()
    devices = {end.device for end in plan}
    unheard = {device for device, heard in silent.items() if not heard}
    wrong = {end: far for end, far in actual.items() if plan.get(end) != far}
    absent = {
        end: far
        for end, far in plan.items()
        if actual.get(end) != far and unsure.isdisjoint((end, far))
        if end in wrong
        or far in wrong
        or (unheard.isdisjoint((end.device, far.device)) and not listening.isdisjoint((end.device, far.device)))
    }
    chains = sorted(
        _chains(wrong, absent), key=lambda chain: min((natural(end.device), natural(end.port)) for end in chain)
    )
    return faults + [fault for chain in chains for fault in _mend(chain, wrong, absent, devices)]


def _silent(plan: Wires, survey: Survey) -> dict[str, bool]:
    """Devices of which too little is known, and whether a neighbour has heard each.

    If only switches were asked, a GPU with one cable cannot be told from that cable, and the cable is blamed.
    """
    cables: dict[str, list[End]] = defaultdict(list)
    for end, far in plan.items():
        cables[end.device].append(far)
    heard = {end.device for end in survey.heard} | {plan[end].device for end in survey.unnamed}
    heard |= {end.device for end in survey.unnamed}
    asked = {bool(GPU_NAME.fullmatch(device)) for device in survey.reporting}
    silent = {}
    for device, fars in cables.items():
        is_gpu, reported = bool(GPU_NAME.fullmatch(device)), device in survey.reporting
        if device in heard:
            if (not reported or device in survey.deaf) and not is_gpu:
                silent[device] = True
        elif len(fars) > 1 or (not reported and is_gpu in asked) or fars[0].device not in survey.reporting | {device}:
            silent[device] = False
    # A GPU that hangs on silent switches alone is no fault of its own.
    return {
        device: silent[device]
        for device in sorted(silent, key=natural)
        if not (
            GPU_NAME.fullmatch(device)
            and all(far.device in silent and not GPU_NAME.fullmatch(far.device) for far in cables[device])
        )
    }


def _silent_fault(device: str, heard: bool) -> Fault:
    if heard:
        return Fault(
            "silent",
            device,
            None,
            f"{device} gave no dump or an empty one, though its neighbours hear it",
            f"add a dump of {device}",
        )
    problem = f"nothing is heard from {device} or of it, so its cables are unchecked"
    return Fault(
        "silent", device, None, problem, f"check that {device} has power and cables and runs LLDP, and dump it again"
    )


def _chains(wrong: Wires, absent: Wires) -> Iterator[list[End]]:
    """Each as its ports in order. Rings come last, and begin with a wrong cable."""
    seen: set[End] = set()
    for start in [*sorted(wrong.keys() ^ absent.keys()), *sorted(wrong)]:
        chain: list[End] = []
        end: End | None = start
        along, other = (wrong, absent) if start in wrong else (absent, wrong)
        while end and end not in seen:
            chain.append(end)
            seen.add(end)
            end, along, other = along.get(end), other, along
        if chain:
            yield chain


def _mend(chain: list[End], wrong: Wires, absent: Wires, devices: set[str]) -> list[Fault]:
    """A chain can be mended from either end. Moves that stay on one device, and on a switch, are the easier."""

    def effort(faults: list[Fault]) -> tuple[int, int]:
        moves = [move for fault in faults for move in fault.moves if move.action == "move"]
        return sum(m.a.device != m.b.device for m in moves), sum(bool(GPU_NAME.fullmatch(m.a.device)) for m in moves)

    if chain[0] in wrong and chain[0] in absent:
        return min(([_ring(ports, wrong)] for ports in (chain, chain[::-1])), key=effort)
    ways = [ports for ports in (chain, chain[::-1]) if ports[0] in absent] or [chain, chain[::-1]]
    return min((list(_open_chain(ports, wrong, devices)) for ports in ways), key=effort)


def _ring(ports: Sequence[End], wrong: Wires) -> Fault:
    moves = tuple(Move("move", ports[index - 2], ports[index]) for index in range(0, len(ports), 2))
    first = min((move.a for move in moves), key=lambda end: (natural(end.device), natural(end.port)))
    problem = "; ".join(f"{move.a} leads to {wrong[move.a]}" for move in sorted(moves))
    if len(moves) == 2:
        fix = f"swap the cables on {first} and {_beside(first, next(move.b for move in moves if move.a == first))}"
    else:
        fix = f"unplug these {len(moves)}, and then " + "; ".join(map(_in_words, moves))
    return Fault("swapped", *first, problem, fix, moves)


def _open_chain(ports: Sequence[End], wrong: Wires, devices: set[str]) -> Iterator[Fault]:
    """From a free port: each move frees the port that the next one needs."""
    if ports[0] in wrong:
        a, b = sorted(_switch_first(*ports[:2]), key=lambda end: end.device not in devices)
        yield Fault(
            "unexpected",
            *a,
            f"{a} leads to {b}, which the plan does not have",
            f"remove the cable on {a}",
            (Move("remove", a, b),),
        )
        ports = ports[1:]
    for free, stays, plug in zip(ports[::2], ports[1::2], ports[2::2], strict=False):
        move = Move("move", plug, free)
        yield Fault(
            "miswired", *plug, f"the cable from {stays} ends on {plug}, not on {free}", _in_words(move), (move,)
        )
    if len(ports) % 2 == 0:
        a, b = _switch_first(*ports[-2:])
        yield Fault(
            "missing", *a, f"no cable is heard between {a} and {b}", f"connect {a} to {b}", (Move("add", a, b),)
        )


def _switch_first(a: End, b: End) -> list[End]:
    return sorted(
        (a, b), key=lambda end: (bool(GPU_NAME.fullmatch(end.device)), natural(end.device), natural(end.port))
    )


def _in_words(move: Move) -> str:
    return f"move the cable on {move.a} to {_beside(move.a, move.b)}"


def _beside(known: End, end: End) -> str:
    return f"port {end.port}" if end.device == known.device else str(end)
