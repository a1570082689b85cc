"""Rings in a graph of ports that wait for each other."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter


def find_cycle(waits_for: Mapping[int, Iterable[int]]) -> list[int]:
    """One ring, each member followed by the one that it waits for. Empty if there is none."""
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return list(reversed(error.args[1][1:]))
    return []
