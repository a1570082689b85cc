"""The switches' accounts: how much of what each port has sent is still inside the switch that it feeds."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from zcube.testbed.emulation.pfc.exits import Exits
from zcube.testbed.emulation.pfc.limits import Limits
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.graphs import find_cycle

_DESTINATION = slice(30, 34)
_LOST_AFTER_S = 0.2  # longer than a frame takes from an ingress port to its queue


class _Held(NamedTuple):
    sender: int
    size_bytes: int
    arrived_s: float
    destination: bytes


@dataclass
class Account:
    held_bytes: int = 0
    peak_bytes: int = 0
    changed_s: float = 0.0
    full: bool = False  # it has reached XOFF, and not yet fallen to XON
    crossed_s: float = 0.0  # when `full` last changed
    # Of the frames that have left since it filled: how long they waited, by the port that they left by.
    waits_s: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    oldest_s: float = 0.0  # when the first of them arrived


class Ledger:
    """The bytes that switches hold, in one account for each sending port, which is the port that gets paused."""

    def __init__(self, fabric: Fabric, limits: Limits, exits: Exits) -> None:
        self.accounts = [Account() for _ in fabric.ports]
        self.crossed: set[int] = set()  # the ports whose `full` has changed; the reader empties it
        self._fabric = fabric
        self._limits = limits
        self._held: dict[tuple[int, bytes], _Held] = {}  # by switch and frame, oldest first
        self._exits = exits
        self._cleared_s = [0.0] * len(fabric.ports)  # whatever joined a port's queue before this has left it

    def arrive(self, port: int, head: bytes, size_bytes: int, time_s: float) -> None:
        key = self._key(port, head)
        if key not in self._held and self._exits.of(key[0], head[_DESTINATION]) is not None:
            self._held[key] = _Held(peer(port), size_bytes, time_s, head[_DESTINATION])
            self._book(peer(port), size_bytes, time_s)

    def leave(self, port: int, head: bytes, time_s: float) -> None:
        key = self._key(port, head)
        if frame := self._held.pop(key, None):
            self._cleared_s[port] = frame.arrived_s
            account = self.accounts[frame.sender]
            if account.full:
                account.waits_s[port] += time_s - frame.arrived_s
                account.oldest_s = min(account.oldest_s, frame.arrived_s)
            self._book(frame.sender, -frame.size_bytes, time_s)

    def reroute(self, exits: Exits, time_s: float) -> None:
        """Follow new rules from now on. Frames that were waiting for a port that is now down are lost."""
        self._exits = exits
        self._forget(lambda switch, frame: exits.of(switch, frame.destination) is None, time_s)

    def holds_old_frames(self, time_s: float) -> bool:
        return bool(self._held) and next(iter(self._held.values())).arrived_s < time_s - _LOST_AFTER_S

    def write_off(self, empty_ports: Iterable[int], time_s: float) -> None:
        """Forget lost frames, which no queue of their switch can still hold. They would keep a port paused for ever."""
        for port in empty_ports:
            self._cleared_s[port] = time_s
        ports_of = self._fabric.ports_of
        cleared_s = {node: min(self._cleared_s[port] for port in ports_of[node]) for node in self._fabric.switch_nodes}
        self._forget(lambda switch, frame: frame.arrived_s < cleared_s[switch] - _LOST_AFTER_S, time_s)

    def deadlock(self, still_since_s: float) -> list[int]:
        """A cycle of paused ports, each waiting for the next, none of whose frames has moved since that time."""
        stuck = {
            port for port, account in enumerate(self.accounts) if account.full and account.changed_s < still_since_s
        }
        waits_for: dict[int, set[int]] = defaultdict(set)
        for (switch, _), frame in self._held.items() if stuck else ():
            if frame.sender in stuck:
                waits_for[frame.sender] |= stuck & {self._exits.of(switch, frame.destination)}
        return find_cycle(waits_for)

    def _forget(self, lost: Callable[[int, _Held], bool], time_s: float) -> None:
        for key, frame in list(self._held.items()):
            if lost(key[0], frame):
                del self._held[key]
                self._book(frame.sender, -frame.size_bytes, time_s)

    def _key(self, port: int, head: bytes) -> tuple[int, bytes]:
        """A frame is known by its IP identification, its addresses, its ports and its sequence number."""
        return self._fabric.ports[port].node, head[18:20] + head[26:42]

    def _book(self, sender: int, size_bytes: int, time_s: float) -> None:
        account = self.accounts[sender]
        account.held_bytes += size_bytes
        account.peak_bytes = max(account.peak_bytes, account.held_bytes)
        account.changed_s = time_s
        limits, held = self._limits, account.held_bytes
        limits.book(sender, size_bytes)
        full = held > limits.xon(sender) if account.full else held >= limits.xoff(sender)
        if full != account.full:
            account.full, account.crossed_s = full, time_s
            self.crossed.add(sender)
            if full:
                account.waits_s.clear()
                account.oldest_s = time_s
