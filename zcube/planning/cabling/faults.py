"""Compares the cables that LLDP reported with the plan, and finds the fewest moves that fix them.

A cable is "wrong" if it exists but is not planned, and "absent" if it is planned but does not exist. A port has at most
one of each, so the two kinds alternate along chains, which are either open or closed into cycles. Each wrong cable must
be touched at least once, and in a chain it is enough to move one of its ends.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zcube.planning.cabling.survey import Survey, Wires
from zcube.testbed.formats.listing import GPU_NAME, End, natural


class Move(NamedTuple):
    action: str  # "move" the plug from `a` to `b`, or "add" or "remove" the cable between them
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
    """Returns the faults, in the order in which their fixes must be carried out."""
    silent = _silent_devices(plan, survey)
    faults = [_silent_fault(device, heard) for device, heard in silent.items()]
    actual: Wires = {}
    for end, heard in survey.heard.items():
        if len(heard) > 1:
            problem = f"{end} is reported to lead to {' and to '.join(map(str, sorted(heard)))}"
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
    return faults + [fault for chain in chains for fault in _chain_faults(chain, wrong, absent, devices)]


def _silent_devices(plan: Wires, survey: Survey) -> dict[str, bool]:
    """Returns the devices about which too little is known, and for each whether a neighbour has heard it.

    If only switches gave dumps, a silent GPU with one cable is reported as a missing cable: the two look the same.
    """
    cables: dict[str, list[End]] = defaultdict(list)
    for end, far in plan.items():
        cables[end.device].append(far)
    heard = {end.device for end in survey.heard} | {plan[end].device for end in survey.unnamed}
    heard |= {end.device for end in survey.unnamed}
    asked = {bool(GPU_NAME.fullmatch(device)) for device in survey.reporting}
    silent = {}
    for device, far_ends in cables.items():
        is_gpu, reported = bool(GPU_NAME.fullmatch(device)), device in survey.reporting
        if device in heard:
            if (not reported or device in survey.without_neighbours) and not is_gpu:
                silent[device] = True
        elif (
            len(far_ends) > 1
            or (not reported and is_gpu in asked)
            or far_ends[0].device not in survey.reporting | {device}
        ):
            silent[device] = False
    # A GPU that is connected only to silent switches is not reported as a separate fault.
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
    problem = f"{device} reports no neighbours and no neighbour reports it, so its cables are unchecked"
    return Fault(
        "silent", device, None, problem, f"check that {device} has power and cables and runs LLDP, and dump it again"
    )


def _chains(wrong: Wires, absent: Wires) -> Iterator[list[End]]:
    """Yields each chain as its ports in order. Cycles come last, and each begins with a wrong cable."""
    import networkx

    # A search follows a port's cables in the order in which they were added, so the wrong ones go in first.
    graph = networkx.Graph([*wrong.items(), *absent.items()])
    seen: set[End] = set()
    for start in [*sorted(wrong.keys() ^ absent.keys()), *sorted(wrong)]:
        if start not in seen:
            chain = list(networkx.dfs_preorder_nodes(graph, start))
            seen.update(chain)
            yield chain


def _chain_faults(chain: list[End], wrong: Wires, absent: Wires, devices: set[str]) -> list[Fault]:
    """Returns the faults of one chain, which can be fixed starting from either end.

    The easier direction is chosen: the one with fewer moves between devices, and then with fewer moves on GPUs.
    """

    def effort(faults: list[Fault]) -> tuple[int, int]:
        moves = [move for fault in faults for move in fault.moves if move.action == "move"]
        return sum(m.a.device != m.b.device for m in moves), sum(bool(GPU_NAME.fullmatch(m.a.device)) for m in moves)

    if chain[0] in wrong and chain[0] in absent:
        return min(([_cycle_fault(ports, wrong)] for ports in (chain, chain[::-1])), key=effort)
    ways = [ports for ports in (chain, chain[::-1]) if ports[0] in absent] or [chain, chain[::-1]]
    return min((list(_open_chain_faults(ports, wrong, devices)) for ports in ways), key=effort)


def _cycle_fault(ports: Sequence[End], wrong: Wires) -> Fault:
    moves = tuple(Move("move", ports[index - 2], ports[index]) for index in range(0, len(ports), 2))
    first = min((move.a for move in moves), key=lambda end: (natural(end.device), natural(end.port)))
    problem = "; ".join(f"{move.a} leads to {wrong[move.a]}" for move in sorted(moves))
    if len(moves) == 2:
        fix = f"swap the cables on {first} and {_short_name(first, next(move.b for move in moves if move.a == first))}"
    else:
        fix = f"unplug these {len(moves)} cables, and then " + "; ".join(map(_in_words, moves))
    return Fault("swapped", *first, problem, fix, moves)


def _open_chain_faults(ports: Sequence[End], wrong: Wires, devices: set[str]) -> Iterator[Fault]:
    """Yields the faults of an open chain, starting from a free port. Each move frees the port that the next needs."""
    if ports[0] in wrong:
        a, b = sorted(_switch_first(ports[0], wrong[ports[0]]), key=lambda end: end.device not in devices)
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
    if ports and len(ports) % 2 == 0:  # no port is left if the chain was one port that hears itself
        a, b = _switch_first(*ports[-2:])
        yield Fault(
            "missing", *a, f"no cable is heard between {a} and {b}", f"connect {a} to {b}", (Move("add", a, b),)
        )


def _switch_first(a: End, b: End) -> list[End]:
    return sorted(
        (a, b), key=lambda end: (bool(GPU_NAME.fullmatch(end.device)), natural(end.device), natural(end.port))
    )


def _in_words(move: Move) -> str:
    return f"move the cable on {move.a} to {_short_name(move.a, move.b)}"


def _short_name(known: End, end: End) -> str:
    """Names `end`, and leaves out its device if `known` is on the same one."""
    return f"port {end.port}" if end.device == known.device else str(end)
