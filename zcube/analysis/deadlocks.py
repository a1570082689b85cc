"""Checks before a run whether its paths could deadlock under PFC."""

from typing import Any

from zcube.controllers.policies.cycles import buffer_cycle
from zcube.controllers.policies.policy import Policy
from zcube.testbed.emulation.machine import MAX_GPUS
from zcube.testbed.model.playback import Job

Cycles = list[dict[str, Any]] | None


def buffer_cycles(job: Job) -> Cycles:
    """A ring of links for each state of the cables that has one. None without PFC, or for a very large fabric."""
    assert isinstance(job.router, Policy)
    fabric = job.router.fabric
    if not job.transport.pfc or fabric.gpus > max(MAX_GPUS.values()):
        return None
    since_s = {change.down: change.time_s for change in reversed(job.changes)}
    since_s[frozenset()] = 0.0
    return [
        {"from_s": since_s[down], "links": [fabric.link_name(port) for port in ring]}
        for down in sorted(since_s, key=since_s.__getitem__)
        if (ring := buffer_cycle(job.router.without(down)))
    ]
