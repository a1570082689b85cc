"""Makes a fabric of a list of cables, and refuses a list that no engine could run."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from zcube.testbed.errors import InputError
from zcube.testbed.formats.listing import GPU_NAME, Cable, End, natural
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.wording import counted, some
from zcube.testbed.model.fabric import MAX_NIC_PORTS, Fabric, Port, Switch

_DEVICE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")  # it names files, and goes into configs
_PORT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./:-]{0,39}")
_FITS_AN_INTERFACE = re.compile(r"(?!eth)[a-z][a-z0-9]{0,6}\d")  # with "-eth128", at most Linux's 15 characters
_UNLIKE_A_SWITCH = re.compile(r"(?:gpu|g[-_.]|host|server|srv|node|nic|[dh]gx|pp|patch|panel)[-_.]?\d", re.IGNORECASE)
_ROLES = ("leaf", "spine", "core")


def assemble(listed: Sequence[Cable], nic_bps: float, gpus_per_server: int) -> Fabric:
    """Build a fabric from its cables. Ports are numbered in the order of their names.

    A cable with no rate gets the NIC's rate, or an equal share of it if it is one of a GPU's cables. The NIC's rate is
    that of a GPU whose cables all have rates, or `nic_bps` if there is no such GPU.
    """
    cables = _checked(listed)
    if unrated := [cable for cable in cables if cable.rate_bps is None]:
        nic_bps = _listed_nic_bps(cables) or nic_bps
        _remark_on_unrated(unrated, len(cables), nic_bps)
    if switchless := all(GPU_NAME.fullmatch(cable.b.device) for cable in cables):
        cables = _with_routers(cables, nic_bps)
    elif mixed := next((cable for cable in cables if GPU_NAME.fullmatch(cable.b.device)), None):
        raise InputError(
            f"{mixed.a} is cabled to {mixed.b}; GPUs are cabled to each other only where there is no switch"
        )
    ends: dict[str, list[End]] = defaultdict(list)
    for cable in cables:
        for end in cable[:2]:
            ends[end.device].append(end)
    gpus = _gpus(ends)
    switches = _switches(cables, ends, gpus)
    if doubtful := [name for name in switches if _UNLIKE_A_SWITCH.match(name)]:
        remark(f"Taken to be switches: {some(doubtful)}. Only devices named g0, g1, … or gpu0, gpu1, … are GPUs.")
    nodes = {name: node for node, name in enumerate([*gpus, *switches])}
    numbers: dict[End, int] = {}
    for device, device_ends in ends.items():
        first = 0 if nodes[device] < len(gpus) else 1
        in_order = sorted(device_ends, key=lambda end: natural(end.port))
        numbers |= {end: number for number, end in enumerate(in_order, first)}
    ports = []
    for cable in cables:
        to_gpu = nodes[cable.a.device] < len(gpus)
        rate_bps = cable.rate_bps or nic_bps / (len(ends[cable.a.device]) if to_gpu else 1)
        ports += [Port(nodes[end.device], numbers[end], rate_bps) for end in cable[:2]]
    fabric = Fabric(
        "custom",
        len(gpus),
        1 if switchless else gpus_per_server,
        sum(port.rate_bps for port in ports if port.node == 0),
        tuple(switches.values()),
        tuple(ports),
        own_names=tuple(nodes),
        own_ports=tuple(end.port for cable in cables for end in cable[:2]),
        switchless=switchless,
        users_wiring=True,
    )
    _check_gpus(fabric)
    return fabric


def _checked(listed: Sequence[Cable]) -> list[Cable]:
    """Check the cables, and return each once, with its GPU first and with one spelling for each device."""
    spelled: dict[str, str] = {}
    plugged: dict[tuple[str, str], tuple[str, str]] = {}
    cables: dict[frozenset[tuple[str, str]], Cable] = {}
    for cable in listed:
        where = f"line {cable.line}: " if cable.line else ""
        pair = []
        for device, port in cable[:2]:
            if not _DEVICE.fullmatch(device) or not _PORT.fullmatch(port):
                raise InputError(f"{where}{device!r:.40} port {port!r:.40}: names may hold letters, digits and _ . -")
            gpu = GPU_NAME.fullmatch(device)
            pair.append(End(f"g{int(gpu[1])}" if gpu else spelled.setdefault(device.lower(), device), port))
        a, b = sorted(pair, key=lambda end: not GPU_NAME.fullmatch(end.device))
        if a.device == b.device:
            raise InputError(f"{where}{a.device} is cabled to itself; remove that cable")
        keys = [(end.device, end.port.lower()) for end in (a, b)]
        if earlier := cables.get(frozenset(keys)):  # the same cable, listed from its other end
            if earlier.rate_bps and cable.rate_bps and earlier.rate_bps != cable.rate_bps:
                raise InputError(
                    f"{where}the cable from {a} to {b} is listed twice, at {format_rate(earlier.rate_bps)} and at "
                    f"{format_rate(cable.rate_bps)}; correct one"
                )
            cables[frozenset(keys)] = earlier._replace(rate_bps=earlier.rate_bps or cable.rate_bps)
            continue
        for end, key, far in zip((a, b), keys, reversed(keys), strict=True):
            if plugged.setdefault(key, far) != far:
                raise InputError(f"{where}{end} already has a cable, to {End(*plugged[key])}")
        cables[frozenset(keys)] = cable._replace(a=a, b=b)
    return list(cables.values())


def _listed_nic_bps(cables: list[Cable]) -> float | None:
    """The total rate of a GPU whose cables all have rates. Of several, the highest, so that order does not matter."""
    rates: dict[str, list[float]] = defaultdict(list)
    for cable in cables:
        for end in cable[:2]:
            if GPU_NAME.fullmatch(end.device):
                rates[end.device].append(cable.rate_bps or 0.0)
    return max((sum(of_gpu) for of_gpu in rates.values() if all(of_gpu)), default=None)


def _remark_on_unrated(unrated: list[Cable], cables: int, nic_bps: float) -> None:
    if len(unrated) == cables:
        which = "any cable"
    else:
        which = f"{counted(len(unrated), 'cable')} of {cables:,}, such as that from {unrated[0].a} to {unrated[0].b}"
    remark(
        f"No speed is given for {which}, so the NIC's rate of {format_rate(nic_bps)} is assumed, "
        "which a GPU's cables share."
    )


def _with_routers(cables: list[Cable], nic_bps: float) -> list[Cable]:
    """Each GPU's cables move to its router, whose first port leads to the GPU."""
    by_gpu: dict[str, list[Cable]] = defaultdict(list)
    for cable in cables:
        for end in cable[:2]:
            by_gpu[end.device].append(cable)
    even_bps = nic_bps / max(map(len, by_gpu.values()))
    widest_bps = max(sum(cable.rate_bps or even_bps for cable in listed) for listed in by_gpu.values())
    inner = [Cable(End(gpu, "0"), End(f"r{gpu[1:]}", ""), widest_bps) for gpu in sorted(by_gpu, key=natural)]
    return inner + [
        Cable(End(f"r{a.device[1:]}", a.port), End(f"r{b.device[1:]}", b.port), rate_bps or even_bps)
        for a, b, rate_bps, _ in cables
    ]


def _gpus(ends: dict[str, list[End]]) -> list[str]:
    names = [f"g{gpu}" for gpu in range(sum(bool(GPU_NAME.fullmatch(device)) for device in ends))]
    if len(names) < 2:
        raise InputError("it has fewer than two GPUs; name them g0, g1, …")
    if absent := [name for name in names if name not in ends]:
        raise InputError(f"{absent[0]} has no cable; GPUs must be numbered from g0, with no gaps")
    return names


def _switches(cables: list[Cable], ends: dict[str, list[End]], gpus: list[str]) -> dict[str, Switch]:
    """The switches by the user's names, leaves first. They are renamed unless every name fits an interface name."""
    import networkx

    graph = networkx.Graph((cable.a.device, cable.b.device) for cable in cables)
    _, *tiers = networkx.bfs_layers(graph, gpus)
    roles: dict[str, str] = dict.fromkeys(gpus, "gpu")
    for height, tier in enumerate(tiers):
        roles |= dict.fromkeys(sorted(tier, key=natural), _ROLES[min(height, len(_ROLES) - 1)])
    if lost := sorted(ends.keys() - roles.keys(), key=natural):
        raise InputError(f"no GPU can reach {lost[0]}; cable it, or remove it")
    names = list(roles)[len(gpus) :]
    keep = all(_FITS_AN_INTERFACE.fullmatch(name.lower()) for name in names)
    counts: Counter[str] = Counter()
    switches = {}
    for name in names:
        counts[roles[name]] += 1
        switches[name] = Switch(name.lower() if keep else f"{roles[name]}{counts[roles[name]]}", roles[name])
    return switches


def _check_gpus(fabric: Fabric) -> None:
    nic_ports = len(fabric.ports_of[0])
    if nic_ports > MAX_NIC_PORTS:
        raise InputError(f"g0 has {nic_ports} cables; a NIC has at most {MAX_NIC_PORTS} ports")
    for gpu in range(fabric.gpus):
        count, rate_bps = len(fabric.ports_of[gpu]), fabric.capacity_bps(gpu)
        if count != nic_ports or abs(rate_bps / fabric.nic_bps - 1) > 1e-3:
            raise InputError(
                f"g{gpu} has {count} cables with {format_rate(rate_bps)} in all, and g0 has {nic_ports} with "
                f"{format_rate(fabric.nic_bps)}; all NICs must be alike"
            )
    kinds = {islands: gpu for gpu, islands in enumerate(fabric.gpu_islands)}
    for first in range(0, fabric.gpus, fabric.gpus_per_server):
        for gpu in kinds.values():
            if fabric.sender(first, gpu) is None:
                raise InputError(
                    f"no GPU of g{first}'s server has a path to g{gpu}; check the cables and gpus_per_server"
                )
