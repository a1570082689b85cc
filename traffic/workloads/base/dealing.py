"""A seeded shuffle that does its work lazily, so that taking a few of many items is fast."""

import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def deal(items: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Yield the items in random order, like cards from a deck. When all are used, start again in a new order."""
    while True:
        moved: dict[int, int] = {}
        for top in range(len(items)):
            pick = rng.randrange(top, len(items))
            yield items[moved.get(pick, pick)]
            moved[pick] = moved.get(top, top)
