"""Cyclic buffer dependencies: ports that can each be paused by the next, in a cycle, can deadlock under PFC."""

import itertools
from collections import defaultdict

from zcube.controllers.policies.policy import Policy
from zcube.testbed.model.fabric import cable_of
from zcube.testbed.model.graphs import find_cycle


def buffer_cycle(policy: Policy) -> list[int]:
    """The ports of one such cycle among the policy's paths, in the order that frames go, or [] if there is none."""
    fabric = policy.fabric
    # Senders on the same leaves have the same paths from there on, so one of them is enough.
    senders = {
        tuple((fabric.far_node(port), cable_of(port) in policy.down) for port in fabric.ports_of[gpu]): gpu
        for gpu in range(fabric.gpus)
    }
    waits_for: dict[int, set[int]] = defaultdict(set)
    for src, dst in itertools.product(senders.values(), range(fabric.gpus)):
        for route in policy.candidates(src, dst):
            for port, following in itertools.pairwise(route.ports[1:-1]):
                waits_for[port].add(following)
    return find_cycle(waits_for)
