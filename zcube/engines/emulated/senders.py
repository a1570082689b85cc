"""What sends a run's bytes: our own sockets, Mooncake, or the user's programs. They run inside a sandbox."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from zcube.engines.emulated.carrier import EmulatorCarrier
from zcube.testbed.emulation.account import Account
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.round_trips import start_timing
from zcube.testbed.emulation.user_programs import UserPrograms
from zcube.testbed.model.job import Job
from zcube.testbed.model.playback import Carrier
from zcube.testbed.model.programs import Hosts
from zcube.testbed.model.routing import Route
from zcube.testbed.model.scale import Scale
from zcube.traffic.sockets.mooncake.carrier import MooncakeCarrier
from zcube.traffic.sockets.mooncake.processes import MooncakeProcesses
from zcube.traffic.sockets.queue_pairs import Pool
from zcube.traffic.sockets.sender import SocketCarrier
from zcube.traffic.sockets.timing import SendingLog

if TYPE_CHECKING:
    from zcube.traffic.sockets.dcqcn import DcqcnLoop

_SHORTEST_PATIENCE_S = 15.0


class Expected(NamedTuple):
    """What a sender is told beforehand. Sizes are as emulated, and times are on the machine's clock."""

    scale: Scale
    connections: Counter[Route]
    sizes_bytes: list[int]  # of the transfers
    longest_transfer_s: float
    account: Account  # for a user's programs


@dataclass
class Sent:
    """What a sender can tell once it has stopped."""

    recoveries_s: list[float] = field(default_factory=list)
    slowing_error_s: float = 0.0
    verified_bytes: int | None = None
    round_trips_s: list[float] = field(default_factory=list)


class Sender(ABC):
    """Making one prepares it, which may send frames. The run's clock starts with `begin`."""

    log: SendingLog
    hosts: Hosts | None = None
    dcqcn: "DcqcnLoop | None" = None

    def __init__(self, emulator: Emulator, job: Job, expected: Expected) -> None:
        self._emulator, self._job, self._expected, self._scale = emulator, job, expected, expected.scale
        self._patience_s = _SHORTEST_PATIENCE_S + 3 * emulator.model.timeout_s(job.fabric)
        self._prepare()

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def begin(self, watch: Callable[[], None]) -> Carrier:
        """`watch` is to be called a few times a second."""

    @abstractmethod
    def finish(self) -> None:
        """Called if the workloads have got to their end."""

    @abstractmethod
    def stop(self) -> Sent:
        """Called however the run has ended."""


def prepare_sender(emulator: Emulator, job: Job, expected: Expected) -> Sender:
    kind = _Programs if job.program_gpus else _Mooncake if job.sender == "mooncake" else _Sockets
    return kind(emulator, job, expected)


class _Sockets(Sender):
    def _prepare(self) -> None:
        self._pool = Pool(self._emulator)
        self._pool.prepare(self._expected.connections)
        if self._job.transport.congestion_control == "dcqcn":
            from zcube.traffic.sockets.dcqcn import DcqcnLoop  # numba is slow to load

            self.dcqcn = DcqcnLoop(self._emulator, self._scale, self._job.seed)

    def begin(self, watch: Callable[[], None]) -> Carrier:
        skip_idle = not self._job.streams and not self._job.program_gpus
        sockets = SocketCarrier(self._pool, self._scale, watch, self._patience_s, skip_idle, self.dcqcn)
        self.log = sockets.log
        self._carrier = EmulatorCarrier(self._emulator, self._job.router, sockets, self._scale.stretch)
        return self._carrier

    def finish(self) -> None:
        self._carrier.finish()

    def stop(self) -> Sent:
        return Sent(self._carrier.recoveries_s, self._carrier.slowing_error_s)


class _Programs(_Sockets):
    """Our sockets carry nothing. Their carrier still keeps the clock, and changes the cables."""

    def _prepare(self) -> None:
        super()._prepare()
        first, *others = self._job.program_gpus
        routes = (route for gpu in reversed(others) for route in self._job.router.candidates(first, gpu))
        route = next(routes, None)
        self._timer = start_timing(self._emulator, route) if route else None

    def begin(self, watch: Callable[[], None]) -> Carrier:
        carrier = super().begin(watch)
        self.hosts = self._programs = UserPrograms(
            self._emulator, self._scale.stretch, self.log.clock.now_s, self._expected.account
        )
        return carrier

    def stop(self) -> Sent:
        self._programs.stop()
        sent = super().stop()
        sent.round_trips_s = self._timer.stop() if self._timer else []
        return sent


class _Mooncake(Sender):
    def _prepare(self) -> None:
        self._processes = MooncakeProcesses(self._emulator, self._expected.sizes_bytes)
        self._processes.warm_up(self._expected.connections)

    def begin(self, watch: Callable[[], None]) -> Carrier:
        patience_s = self._patience_s + 3 * self._expected.longest_transfer_s  # nothing is heard until one has ended
        carrier = MooncakeCarrier(self._processes, self._scale, watch, patience_s, skip_idle=not self._job.streams)
        self.log = carrier.log
        return carrier

    def finish(self) -> None:
        self._processes.wait_until_verified()

    def stop(self) -> Sent:
        self._processes.stop()
        return Sent(verified_bytes=self._processes.verified_bytes)
