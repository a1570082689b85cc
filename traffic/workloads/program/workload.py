"""Starts a user's program on the hosts, and keeps the run going until every copy has ended."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from zcube.testbed.errors import InputError
from zcube.testbed.model.programs import Hosts, ProgramState
from zcube.testbed.model.workload import Medium, Workload, WorkloadNetwork

PYTHON = "{python}"  # in a command, the interpreter that the testbed runs in


class ProgramRecord(NamedTuple):
    states: list[ProgramState]  # by rank
    stretch: float


@dataclass
class Program(Workload):
    command: tuple[str, ...]
    gpus: tuple[int, ...]
    timeout_s: float
    trusted: bool

    @property
    def program_gpus(self) -> tuple[int, ...]:
        return self.gpus

    def check_medium(self, medium: Medium) -> None:
        if medium != "transfers":
            raise InputError(
                "a program needs hosts to run on, and a model has none; `zcube run` has them, on ovs or linux"
            )
        if not self.trusted:
            command = " ".join(self.command).replace(PYTHON, "python")
            raise InputError(f"the workload would run {command!r:.200} with your rights; to let it, give --trust")

    def begin(self, network: WorkloadNetwork) -> None:
        self.check_medium(network.medium)
        self._hosts = network.hosts
        if self._hosts:  # or else this is a model's forecast of the run, and nothing can be known of it
            network.call_at(0.0, partial(self._launch, network, self._hosts))

    def _launch(self, network: WorkloadNetwork, hosts: Hosts) -> None:
        peers = {gpu: {peer: network.draw(gpu, peer) for peer in self.gpus if peer != gpu} for gpu in self.gpus}
        hosts.launch([word.replace(PYTHON, sys.executable) for word in self.command], peers, self.timeout_s)
        self._wait(network, hosts)

    def record(self) -> ProgramRecord | None:
        return ProgramRecord(self._hosts.states(), self._hosts.stretch) if self._hosts else None

    def _wait(self, network: WorkloadNetwork, hosts: Hosts) -> None:
        if (now_s := hosts.wait_briefly()) is not None:
            network.call_at(now_s, partial(self._wait, network, hosts))
