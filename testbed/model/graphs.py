"""Finds a cycle among ports that wait for each other.

It uses the standard library's graphlib, because the PFC control loop calls it and has no time to import networkx.
"""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter


def find_cycle(waits_for: Mapping[int, Iterable[int]]) -> list[int]:
    """Return one cycle, with each port followed by the port that it waits for, or [] if there is no cycle."""
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return list(reversed(error.args[1][1:]))
    return []
