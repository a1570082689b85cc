"""One published claim, and the rule that says whether it is reproduced."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from zcube.testbed.io.wording import some

REPRODUCED = "reproduced"
CONDITIONAL = "reproduced only under named conditions"
NOT_REPRODUCED = "not reproduced"
NOT_TESTED = "not tested"


class Claim(NamedTuple):
    claim: str
    published: str
    measured: str
    interval: str
    engine: str
    assumptions: str
    status: str
    remark: str = ""  # the conditions, or why not


def reaches(ours: dict[str, Any], published: float, enough: float) -> bool:
    sure = bool(ours["ci95"]) and all(edge / published > 0 for edge in ours["ci95"])
    return sure and bool(ours["change"] / published >= enough)


def judged(main: Mapping[str, bool], others: Mapping[str, bool] | None = None) -> tuple[str, str]:
    """The status, and its conditions. Both say, for each named set-up, whether it reached the published figure."""
    if all(main.values()):
        return REPRODUCED, ""
    if conditions := [name for name, reached in {**main, **(others or {})}.items() if reached]:
        return CONDITIONAL, f"Reached only with: {some([f'({name})' for name in conditions])}."
    return NOT_REPRODUCED, ""
