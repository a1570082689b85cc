"""Loads a scenario that is to be run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from zcube.engines.registry import find_engine
from zcube.scenarios.loader import load_scenario
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import located


def load_runnable(
    source: str | Path,
    overrides: Mapping[str, object] | None = None,
    *,
    engine: str | None = None,
    seed: int | None = None,
    labels: Sequence[str] = (),
) -> Scenario:
    """As `load_scenario`, and check too that its engine exists, which a scenario cannot know."""
    scenario = load_scenario(source, overrides, engine=engine, seed=seed, labels=labels)
    with located(f"{source}: engine"):
        find_engine(scenario.engine)
    return scenario
