"""Each student has their own incast, their own two bystanders to place, and their own log of pauses to read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.registry import make_policy
from zcube.teaching.modelled import modelled_flows
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.output import write_csv
from zcube.testbed.model.fabric import Fabric, peer

PER_SERVER = 4
OPTIONS = {"pfc": True, "congestion_control": "none", "roce": {"buffer": "4MB"}}

Pair = tuple[int, int]


class LoggedPause(NamedTuple):
    id: int
    port: str
    start_us: float
    end_us: float
    waited_for: str | None


@dataclass(frozen=True)
class Incast:
    gpus: int
    senders: tuple[int, ...]
    receiver: int

    @property
    def spec(self) -> str:
        return f"zcube,gpus={self.gpus},per_switch=4,gpus_per_server={PER_SERVER}"

    @cached_property
    def fabric(self) -> Fabric:
        return build_fabric(self.spec)

    @property
    def flows(self) -> str:
        return "start_s,src,dst,bytes\n" + "".join(f"0,g{src},g{self.receiver},20MB\n" for src in self.senders)

    @property
    def last_hops(self) -> set[str]:
        """The two ports that lead to the receiver."""
        return {self.fabric.port_name(peer(port)) for port in self.fabric.ports_of[self.receiver]}

    def ports_of(self, pair: Pair) -> list[str]:
        routes = make_policy(self.fabric).candidates(*pair)
        return [self.fabric.port_name(port) for route in routes for port in route.ports]

    def crosses_receivers_switch(self, pair: Pair) -> bool:
        switches = {port.partition("-")[0] for port in self.last_hops}
        return any(port.partition("-")[0] in switches for port in self.ports_of(pair))

    def run(self, bystander: Pair | None = None) -> Measurement:
        extra = "0.0002,g{},g{},5MB\n".format(*bystander) if bystander else ""
        return modelled_flows("roce", self.spec, self.flows + extra, queue_pairs=2, **OPTIONS)

    def roots(self, bystander: Pair | None = None) -> dict[str, set[str]]:
        """The roots of each paused port."""
        traced, roots = self.run(bystander).backpressure, defaultdict(set)
        for pause, root in traced.roots.items() if traced else ():
            roots[self.fabric.port_name(pause.port)].add("" if root is None else self.fabric.port_name(root))
        return dict(roots)

    def paused_ports(self, bystander: Pair | None = None) -> set[str]:
        """The ports that were paused because the receiver could take no more."""
        return {port for port, roots in self.roots(bystander).items() if roots & self.last_hops}


@dataclass(frozen=True)
class Variant:
    incast: Incast
    victim: Pair | None = None  # a right answer, of which the student is told the sender
    paused_at: str | None = None
    safe: Pair | None = None  # a right answer, of which the student is told the receiver
    log: tuple[LoggedPause, ...] = ()
    asked: tuple[tuple[int, str], ...] = ()  # pauses of the log, each with its root


SHARED = Variant(Incast(16, (0, 1, 2, 5), 15))


def variant(random: Random) -> Variant:
    with_bystanders = next(filter(None, (_with_bystanders(incast, random) for incast in _incasts(random))))
    log, asked = next(filter(None, (_log_and_questions(incast, random) for incast in _incasts(random))))
    return replace(with_bystanders, log=log, asked=asked)


def prepare(variant: Variant, folder: Path) -> None:
    if variant.log:
        write_csv(folder / "log.csv", LoggedPause._fields, variant.log)


def _incasts(random: Random) -> Iterator[Incast]:
    while True:
        receiver = random.randrange(gpus := random.choice([16, 20, 24]))
        others = [gpu for gpu in range(gpus) if gpu // PER_SERVER != receiver // PER_SERVER]
        yield Incast(gpus, tuple(sorted(random.sample(others, 4))), receiver)


def _with_bystanders(incast: Incast, random: Random) -> Variant | None:
    paused, idle = incast.paused_ports(), sorted(set(range(incast.gpus)) - {*incast.senders, incast.receiver})
    pairs = [(src, dst) for src in idle for dst in idle if src // PER_SERVER != dst // PER_SERVER]
    random.shuffle(pairs)
    victim = next((pair for pair in pairs if paused.intersection(incast.ports_of(pair))), None)
    near = filter(incast.crosses_receivers_switch, pairs)
    safe = next((pair for pair in near if paused.isdisjoint(incast.ports_of(pair))), None)
    if not victim or not safe or incast.paused_ports(safe).intersection(incast.ports_of(safe)):
        return None
    paused_at = incast.paused_ports(victim).intersection(paused, incast.ports_of(victim))
    return Variant(incast, victim, min(paused_at), safe) if paused_at else None


def _log_and_questions(
    incast: Incast, random: Random
) -> tuple[tuple[LoggedPause, ...], tuple[tuple[int, str], ...]] | None:
    """Asks about three pauses of GPUs. Their roots differ, and one root is itself paused at other times."""
    traced, name = incast.run().backpressure, incast.fabric.port_name
    log, by_port, by_root = [], defaultdict(list), defaultdict(list)
    roots = traced.roots if traced else {}
    for number, pause in enumerate(roots):
        waited_for = None if pause.cause is None else name(pause.cause)
        log.append(
            LoggedPause(
                number, name(pause.port), round(pause.start_s * 1e6, 1), round(pause.end_s * 1e6, 1), waited_for
            )
        )
        by_port[log[-1].port].append(log[-1])
    for logged, root in zip(log, roots.values(), strict=True):
        if root is not None and logged.port.startswith("g") and _ends_of_chains(logged, by_port) == {name(root)}:
            by_root[name(root)].append(logged.id)
    inner = sorted(by_root.keys() & by_port.keys())
    if not inner or not incast.last_hops <= by_root.keys():
        return None
    chosen = [*sorted(incast.last_hops), random.choice(inner)]
    return tuple(log), tuple(sorted((random.choice(by_root[root]), root) for root in chosen))


def _ends_of_chains(pause: LoggedPause, by_port: dict[str, list[LoggedPause]]) -> set[str | None]:
    """Every root that a reader of the log could arrive at. A pause is asked about only if there is just one."""
    further: Sequence[LoggedPause] = by_port.get(pause.waited_for or "", ())
    touching = [other for other in further if other.start_us <= pause.end_us and other.end_us >= pause.start_us]
    ends = {end for other in touching for end in _ends_of_chains(other, by_port)}
    overlaps = any(other.start_us < pause.end_us and other.end_us > pause.start_us for other in touching)
    return ends if overlaps else {*ends, pause.waited_for}
