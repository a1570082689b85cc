"""Loads a scenario that is to be run."""

from collections.abc import Mapping, Sequence

from zcube.engines.registry import find_engine
from zcube.scenarios.loader import Source, load_scenario, source_name
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import located


def load_runnable(
    source: Source,
    overrides: Mapping[str, object] | None = None,
    *,
    engine: str | None = None,
    seed: int | None = None,
    labels: Sequence[str] = (),
) -> Scenario:
    """As `load_scenario`, and check too that its engine exists, which a scenario cannot know."""
    scenario = load_scenario(source, overrides, engine=engine, seed=seed, labels=labels)
    with located(f"{source_name(source)}: engine"):
        find_engine(scenario.engine)
    return scenario
