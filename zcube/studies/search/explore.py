"""Chooses which designs to try next, with pymoo's NSGA-II."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.config import Config
from pymoo.core.duplicate import DuplicateElimination
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.operators.mutation.pm import PM

from zcube.studies.search.space import Design, Space

OBJECTIVES = 3

_DRAWS = 5000  # for a new design of one topology, before it is taken to have no more
_SPREAD = 3  # of mutations; pymoo's 20 would seldom reach the next value of a short list

Objectives = Callable[[Sequence[Design]], list[tuple[float, ...]]]


def explore(space: Space, objectives: Objectives, candidates: int, seed: int) -> bool:
    """Call `objectives` on up to so many designs, a generation at a time. Returns whether new ones ran out first."""
    Config.warnings["not_compiled"] = False  # it would be printed on standard output
    tried, rng = set[Design](), random.Random(seed)
    first = _draw(space, min(candidates, max(len(space.values), candidates // 3)), rng, tried)
    if not first:
        return True
    algorithm = NSGA2(
        pop_size=len(first),
        n_offsprings=max(2, len(first) // 3),
        sampling=np.array(first),
        mutation=PM(prob=1.0, eta=_SPREAD),
        eliminate_duplicates=_OnlyNewDesigns(space, tried),
    )
    algorithm.setup(Problem(len(first[0]), OBJECTIVES, xl=0.0, xu=1.0), seed=seed, termination=NoTermination())
    while len(tried) < candidates:
        if (generation := algorithm.ask()) is None or not len(generation):  # breeding finds no new design
            if not (drawn := _draw(space, len(first), rng, tried)):
                return True
            generation = Population.new(X=np.array(drawn))
        generation = generation[: candidates - len(tried)]
        designs = [design for point in generation.get("X") if (design := space.design(point))]
        tried.update(designs)
        generation.set("F", np.array(objectives(designs)))
        algorithm.tell(infills=generation)
    return False


def _draw(space: Space, size: int, rng: random.Random, tried: set[Design]) -> list[list[float]]:
    """New designs. The topologies take turns, so that none is left out by chance. Each begins with its first values."""
    found: dict[Design, list[float]] = {}
    turns = [((index + 0.5) / len(space.values), True) for index in range(len(space.values))]
    while turns and len(found) < size:
        topology, is_first = turns.pop(0)
        for draw in range(_DRAWS):
            point = [topology, *(0.0 if is_first and not draw else rng.random() for _ in space.keys)]
            if (design := space.design(point)) and design not in found and design not in tried:
                found[design] = point
                turns.append((topology, False))
                break
    return list(found.values())


class _OnlyNewDesigns(DuplicateElimination):
    """Offspring that cannot be built, or have been tried, are drawn again."""

    def __init__(self, space: Space, tried: set[Design]) -> None:
        super().__init__()
        self._space, self._tried = space, tried

    def _do(self, offspring: Any, others: Any, is_duplicate: Any) -> Any:
        seen = {None, *self._tried, *map(self._space.design, () if others is None else others.get("X"))}
        for index, design in enumerate(map(self._space.design, offspring.get("X"))):
            is_duplicate[index] = design in seen
            seen.add(design)
        return is_duplicate
