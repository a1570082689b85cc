"""A user's program, once on each of some GPUs' hosts, each told its rank, its addresses and its peers."""

import json
import time
from collections.abc import Callable, Sequence

from zcube.testbed.emulation.account import Account
from zcube.testbed.emulation.addresses import address, route_ends
from zcube.testbed.emulation.emulator import Emulator
from zcube.testbed.emulation.host_processes import HostProcess
from zcube.testbed.emulation.processes import RUN_DIR
from zcube.testbed.io.wording import counted
from zcube.testbed.model.programs import Peers, ProgramState

_POLL_S = 0.005


class UserPrograms:
    """The `Hosts` of an emulated fabric."""

    def __init__(self, emulator: Emulator, stretch: float, now_s: Callable[[], float], account: Account) -> None:
        self.stretch, self._now_s = stretch, now_s
        self._emulator, self._account = emulator, account
        self._processes: list[HostProcess] = []

    def launch(self, command: Sequence[str], peers: Peers, timeout_s: float) -> None:
        shared, options = self._account
        environments = [shared | self._briefing(gpu, peers) for gpu in peers]
        self._timeout_s, self._began_s = timeout_s, time.monotonic()
        for rank, (gpu, environment) in enumerate(zip(peers, environments, strict=True)):
            self._processes.append(HostProcess(self._emulator, gpu, f"rank {rank}", command, environment, **options))
            for process in self._processes:  # an early rank's time must not include starting the later ones
                process.running()

    def wait_briefly(self) -> float | None:
        time.sleep(_POLL_S)
        running = [process for process in self._processes if process.running()]
        for process in self._processes:
            process.check()
        if running and time.monotonic() > self._began_s + self._timeout_s:
            others = f", nor had {counted(len(running) - 1, 'other')}" if len(running) > 1 else ""
            quoted = next((process for process in running if process.state().output), running[0])
            raise quoted.failure(f"had not ended after {self._timeout_s:g} s (workload.timeout_s){others}")
        return self._now_s() if running else None

    def states(self) -> list[ProgramState]:
        return [process.state() for process in self._processes]

    def stop(self) -> None:
        for process in self._processes:
            process.kill()

    def _briefing(self, gpu: int, peers: Peers) -> dict[str, str]:
        fabric, ranks = self._emulator.fabric, list(peers)
        paths = [[route_ends(fabric, route) for route in peers[gpu].get(peer, ())] for peer in ranks]
        listed = [
            {
                "rank": rank,
                "gpu": fabric.names[peer],
                "paths": [{"source": source, "destination": destination} for source, destination in paths[rank]],
            }
            for rank, peer in enumerate(ranks)
        ]
        (file := RUN_DIR / f"peers-of-{gpu}.json").write_text(json.dumps(listed))
        file.chmod(0o644)
        return {
            "ZCUBE_RANK": str(ranks.index(gpu)),
            "ZCUBE_RANKS": str(len(ranks)),
            "ZCUBE_GPU": fabric.names[gpu],
            "ZCUBE_ADDRESSES": " ".join(address(gpu, number) for number in range(len(fabric.ports_of[gpu]))),
            "ZCUBE_PEERS": " ".join(to[0][1] if to else address(peer) for peer, to in zip(ranks, paths, strict=True)),
            "ZCUBE_PATHS": str(file),
            "ZCUBE_NIC_BPS": str(round(fabric.nic_bps / self._emulator.model.rate_scale)),
        }
