"""The time to build, program and tear down the 64-GPU ZCube."""

import socket
import statistics
import time
from collections.abc import Callable

from benchmarks import baseline
from benchmarks.common import ROUNDS, Rows
from zcube.controllers.policies.policy import Policy
from zcube.controllers.policies.registry import make_policy
from zcube.engines.emulated.building import build_ovs
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.processes import Daemons, batch
from zcube.testbed.emulation.sandbox import Caller, Sandbox
from zcube.testbed.fabrics import build_fabric


def _build_with_ovs_engine(caller: Caller, policy: Policy) -> None:
    build_ovs(policy, LinkModel(rate_scale=20_000)).stop()


def _wait_for_the_kernel(caller: Caller) -> None:
    """The kernel frees namespaces in the background, in order. So answer each request once a newer one has gone."""
    while True:
        caller.answer(None)
        caller.request()
        batch("ip", ["netns add later", "link add name near type veth peer name far netns later", "netns delete later"])
        Daemons().wait_until(lambda: len(socket.if_nameindex()) == 1, "the kernel to free a namespace")


def _seconds(build: Callable[[Caller, Policy], None], policy: Policy) -> float:
    with Sandbox().open() as ask:
        ask((_wait_for_the_kernel, (), {}))  # its own start is no part of a build
        began = time.monotonic()
        Sandbox().run(build, policy)
        ask("wait")
        return time.monotonic() - began


def run() -> Rows:
    policy = make_policy(build_fabric("zcube,gpus=64,per_switch=8"))
    rounds = [
        [_seconds(build, policy) for build in (baseline.build_and_stop, _build_with_ovs_engine)] for _ in range(ROUNDS)
    ]
    baseline_s, ovs_s = (statistics.median(side) for side in zip(*rounds, strict=True))
    yield "Plain Mininet", "`ovs` engine", "Ratio"
    yield f"{baseline_s:.1f} s", f"{ovs_s:.1f} s", f"{baseline_s / ovs_s:.1f}×"
