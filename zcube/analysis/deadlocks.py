"""Checks before a run whether its paths could deadlock under PFC."""

from zcube.controllers.policies.cycles import buffer_cycle
from zcube.controllers.policies.policy import Policy
from zcube.results.incidents import BufferCycle
from zcube.testbed.model.job import Job

MAX_GPUS_CHECKED = 2048  # the check lists the paths between every two leaves


def buffer_cycles(job: Job) -> list[BufferCycle] | None:
    """A cycle of links for each state of the cables that has one. None without PFC, or for a very large fabric."""
    assert isinstance(job.router, Policy)
    if not job.transport.pfc or job.fabric.gpus > MAX_GPUS_CHECKED:
        return None
    since_s = {change.down: change.time_s for change in reversed(job.changes)}
    since_s[frozenset()] = 0.0
    return [
        BufferCycle(from_s=since_s[down], links=[job.fabric.link_name(port) for port in cycle])
        for down in sorted(since_s, key=since_s.__getitem__)
        if (cycle := buffer_cycle(job.router.without(down)))
    ]
