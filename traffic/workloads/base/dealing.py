"""Seeded random orders that cost only as much as is used of them."""

import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def deal(deck: Sequence[T], rng: random.Random) -> Iterator[T]:
    """The deck in random order, again and again. It is shuffled only as far as it is dealt."""
    while True:
        moved: dict[int, int] = {}
        for top in range(len(deck)):
            pick = rng.randrange(top, len(deck))
            yield deck[moved.get(pick, pick)]
            moved[pick] = moved.get(top, top)
