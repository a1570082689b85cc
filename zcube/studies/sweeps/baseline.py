"""Divides a sweep's results by those of a baseline: a fabric, or one value of a varied setting."""

from collections.abc import Sequence
from typing import NamedTuple

from zcube.studies.sweeps.aggregation import OVERLOADED, Row
from zcube.studies.sweeps.points import Point
from zcube.testbed.errors import InputError, suggest


class Baseline(NamedTuple):
    key: str  # "fabric", or a varied setting
    value: str

    def __str__(self) -> str:
        return self.value if self.key == "fabric" else f"{self.key}={self.value}"


def choose_baseline(given: str | None, points: Sequence[Point]) -> Baseline | None:
    """By default it is the first fabric, if there are several."""
    labels = dict.fromkeys(label for point in points for label in point.scenario.fabrics)
    choices = [Baseline("fabric", label) for label in labels]
    if given is None:
        return choices[0] if len(choices) > 1 else None
    choices += dict.fromkeys(Baseline(*setting) for point in points for setting in point.settings.items())
    if not (found := next((choice for choice in choices if str(choice) == given), None)):
        raise InputError(
            f"the baseline '{given}' is no fabric or KEY=VALUE of this sweep; {suggest(given, map(str, choices))}"
        )
    return found


def ratio_rows(rows: Sequence[Row], keys: Sequence[str], metrics: Sequence[str], baseline: Baseline) -> list[Row]:
    """Each row's metrics over those of the baseline's row with the same seed, so that the seed's luck cancels."""

    def place(row: Row) -> tuple[object, ...]:
        return tuple(row[name] for name in (*keys, "seed", "case", "fabric") if name != baseline.key)

    bases = {place(row): row for row in rows if row[baseline.key] == baseline.value}
    ratios = []
    for row in rows:
        if (base := bases.get(place(row))) and base is not row:
            values = {
                name: row[name] / base[name] if row[name] is not None and base[name] else None for name in metrics
            }
            verdict = "degraded" if base["verdict"] == "degraded" else row["verdict"]
            ratios.append(row | values | {"verdict": verdict, OVERLOADED: row[OVERLOADED] or base[OVERLOADED]})
    return ratios
