"""Applies the policies given on the command line or through the API. A scenario file cannot name a user's code."""

from collections.abc import Mapping

from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.choices.views import PolicyFunction
from zcube.controllers.policies.registry import USER_PREFIX, known_policy
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError, suggest

GivenPolicy = str | PolicyFunction  # a policy's name, FILE.py:FUNCTION, or the function itself
Policies = Mapping[str, str | UserChoice]  # by fabric label; "" stands for all the others


def _resolve(given: GivenPolicy) -> str | UserChoice:
    if callable(given):
        return UserChoice.of(given)
    if not isinstance(given, str):
        raise InputError(f"a policy is a name or a function, not {given!r:.60}")
    names_file = (".py" in given or ":" in given) and not given.startswith(USER_PREFIX)
    return UserChoice.in_file(given) if names_file else known_policy(given)


def resolve_policies(given: GivenPolicy | Mapping[str, GivenPolicy] | None) -> Policies:
    """`given` is for every fabric, or by label."""
    by_label = given if isinstance(given, Mapping) else {} if given is None else {"": given}
    return {label: _resolve(policy) for label, policy in by_label.items()}


def with_policies(scenario: Scenario, policies: Policies) -> tuple[Scenario, dict[str, UserChoice]]:
    """Return the scenario with the policies' names set, and the user's policy functions by fabric label.

    The functions are returned separately because a scenario cannot hold code.
    """
    for label in filter(None, policies):
        if label not in scenario.fabrics:
            raise InputError(f"there is no fabric '{label}' to give a policy to; {suggest(label, scenario.fabrics)}")
    fabrics, functions = dict(scenario.fabrics), {}
    for label, settings in scenario.fabrics.items():
        policy = policies.get(label, policies.get(""))
        if isinstance(policy, UserChoice):
            functions[label], policy = policy, USER_PREFIX + policy.name
        if policy:
            fabrics[label] = settings.model_copy(update={"policy": policy})
    return scenario.model_copy(update={"fabrics": fabrics}), functions
