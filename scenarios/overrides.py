"""Applies the policies given on the command line or through the API. A scenario file cannot name a user's code."""

from collections.abc import Mapping

from zcube.controllers.policies.choices.user import PolicyFunction, UserChoice
from zcube.controllers.policies.registry import known_policy
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, suggest

GivenPolicy = str | PolicyFunction  # a policy's name, FILE.py:FUNCTION, or the function itself


def resolve_policy(given: GivenPolicy) -> str | UserChoice:
    if callable(given):
        return UserChoice.of(given)
    if not isinstance(given, str):
        raise InputError(f"a policy is a name or a function, not {given!r:.60}")
    return UserChoice.in_file(given) if ".py" in given or ":" in given else known_policy(given)


def with_policies(
    scenario: Scenario, for_all: GivenPolicy | None, by_label: Mapping[str, GivenPolicy]
) -> tuple[Scenario, dict[str, UserChoice]]:
    """Return the scenario with the named policies set, and the user's policy functions by fabric label.

    The functions are returned separately because a scenario cannot hold code.
    """
    for label in by_label:
        if label not in scenario.fabrics:
            raise InputError(f"there is no fabric '{label}' to give a policy to; {suggest(label, scenario.fabrics)}")
    chosen = {} if for_all is None else dict.fromkeys(scenario.fabrics, resolve_policy(for_all))
    chosen |= {label: resolve_policy(given) for label, given in by_label.items()}
    fabrics = {
        label: settings.model_copy(update={"policy": chosen[label]}) if isinstance(chosen.get(label), str) else settings
        for label, settings in scenario.fabrics.items()
    }
    functions = {label: policy for label, policy in chosen.items() if isinstance(policy, UserChoice)}
    return scenario.model_copy(update={"fabrics": fabrics}), functions
