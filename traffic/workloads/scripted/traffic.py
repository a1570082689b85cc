"""What a plug-in's workload is written with. `zcube` exports `Traffic`, so methods may be added but never changed."""

import copy
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.units import parse_size
from zcube.testbed.model.fabric import Fabric, parse_gpu
from zcube.testbed.model.limits import check_transfer_count
from zcube.testbed.model.workload import Planned, Transfer, Workload, WorkloadNetwork
from zcube.testbed.plugins.functions import Function
from zcube.traffic.workloads.common.arrivals import LATEST_START_S

Action = Callable[[], object]


class Traffic:
    """The first argument of a workload's function: the cluster and the clock of one run.

    Times are in seconds from the start of the run. They are real times, even on an engine that scales its links down.
    """

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.gpus = range(cluster.gpus)
        """The numbers of the GPUs, as a `range`."""
        self.gpus_per_server = cluster.gpus_per_server
        """The number of GPUs in a server."""
        self.nic_bps = cluster.nic
        """The rate of a GPU's NIC, in bits per second."""
        self.random = Random(f"{seed}/workload")
        """A random number generator that has the same seed on every fabric."""
        self.now_s = 0.0
        """The current time."""
        self._count = 0
        self._starts: list[tuple[float, Transfer]] = []  # that the network has not yet been told of
        self._actions: dict[int, Action] = {}  # by the transfer whose arrival they wait for
        self._recorded: dict[str, float] = {}

    def send(
        self, src: int | str, dst: int | str, size: float | str, at_s: float | None = None, then: Action | None = None
    ) -> None:
        """Start a transfer from the GPU `src` to the GPU `dst`, now or at the time `at_s`.

        `size` is a number of bytes, or text such as `"64MB"`. `then` is a function with no arguments, which is called
        when the transfer has arrived. It is not called if a failure cuts the transfer off.
        """
        src, dst = parse_gpu(src, len(self.gpus)), parse_gpu(dst, len(self.gpus))
        start_s = self.now_s if at_s is None else float(at_s)
        if src == dst:
            raise InputError(f"g{src} sends to itself; src and dst must differ")
        if not self.now_s <= start_s <= LATEST_START_S:
            raise InputError(f"at_s is {start_s:g}; it must be from now, {self.now_s:g}, up to {LATEST_START_S:,.0f}")
        if then is not None and not _takes_no_argument(then):
            raise InputError(f"then is {then!r:.40}; give a function that needs no argument, like `lambda: …`")
        check_transfer_count(self._count + 1)
        size_bytes = parse_size(size if isinstance(size, str) else round(size))
        self._starts.append((start_s, Transfer(self._count, src, dst, size_bytes)))
        if then:
            self._actions[self._count] = then
        self._count += 1

    def record(self, name: str, value: float) -> None:
        """Store `value` under `name` in the summary, the report and sweeps. A later value replaces an earlier one."""
        if not re.fullmatch(r"[A-Za-z]\w{0,59}", name) or not math.isfinite(value):
            raise InputError(
                f"{name!r:.70} = {value}: a name has letters, digits and _, and a value is a finite number"
            )
        self._recorded[name] = float(value)


def _takes_no_argument(function: Action) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    except ValueError:  # some built-in functions have no signature
        pass
    return True


@dataclass
class Script(Workload):
    name: str
    function: Function
    arguments: dict[str, Any]
    cluster: Cluster
    seed: int

    def planned(self, fabric: Fabric) -> Planned | None:
        """This also reports a mistake in the function before any run starts."""
        traffic = self._started()
        return None if traffic._actions else Planned(traffic._count)

    def begin(self, network: WorkloadNetwork) -> None:
        self._traffic = self._started()
        self._hand_over(network)

    def finished(self, network: WorkloadNetwork, transfer: Transfer) -> None:
        if action := self._traffic._actions.pop(transfer.id, None):
            self._traffic.now_s = network.now_s
            with self.function.guard(f"the workload {self.name}"):
                action()
            self._hand_over(network)

    def record(self) -> dict[str, float]:
        return self._traffic._recorded

    def _started(self) -> Traffic:
        traffic, play = Traffic(self.cluster, self.seed), self.function.load()
        with self.function.guard(f"the workload {self.name}"):
            play(traffic, **copy.deepcopy(self.arguments))
        if not traffic._count:
            raise InputError(f"the workload {self.name} sent nothing; call `send` on its first argument")
        return traffic

    def _hand_over(self, network: WorkloadNetwork) -> None:
        for start_s, transfer in self._traffic._starts:
            network.call_at(start_s, partial(network.send, transfer))
        self._traffic._starts.clear()
