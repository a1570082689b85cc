"""What a sweep's columns and settings are called on an axis, and in which unit."""

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from zcube.testbed.io.units import parse_rate, parse_size

_WORDS = {
    "ttft": "TTFT",
    "tpot": "TPOT",
    "slo": "SLO",
    "gpu": "GPU",
    "gpus": "GPUs",
    "nic": "NIC",
    "kv": "KV",
    "cnps": "CNPs",
    "completion": "completion time",
    "collective": "collective time",
    "ideal": "ideal time",
}
_STATISTICS = {"mean": "mean", "max": "longest", "p50": "P50", "p95": "P95", "p99": "P99"}
_NAMES = {"slowdown": "mean time over the ideal", "load": "offered load", "pauses": "PFC pauses", "nic": "NIC rate"}

_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T"}
# The ending of a name, its unit, and the lowest and highest power of 1,000 that the unit is shown in.
_UNITS = (
    ("tokens_per_s_per_gpu", "tokens/s per GPU", 0, 0),
    ("bytes_per_s", "B/s", 0, 4),
    ("per_s", "1/s", 0, 0),
    ("bps", "b/s", 0, 4),
    ("bytes", "B", 0, 4),
    ("us", "µs", 0, 0),
    ("s", "s", -3, 0),
    ("usd", "$", 0, 0),
)
_RATE_KEYS = ("nic", "switch", "bandwidth", "nvlink", "rate", "rai", "rhai", "rmin")


class Quantity(NamedTuple):
    name: str
    unit: str
    factor: float  # the unit, in those of the values

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class SettingAxis(NamedTuple):
    label: str
    positions: dict[str, float]  # by value
    is_numeric: bool

    @property
    def is_logarithmic(self) -> bool:
        """Whether the values are spaced more evenly by their ratios than by their differences."""
        values = sorted(self.positions.values())
        if not self.is_numeric or len(values) < 3 or values[0] <= 0 or values[-1] < 4 * values[0]:
            return False
        return _unevenness(list(map(math.log, values))) < _unevenness(values)


def quantity(column: str, values: Sequence[float]) -> Quantity:
    """A column of sweep.csv, in a unit that suits its values."""
    workload, _, name = column.replace("recorded.", "").rpartition(".")
    ending, unit, lowest, highest = next((row for row in _UNITS if f"_{name}".endswith(f"_{row[0]}")), ("", "", 0, 0))
    words = (
        name.removesuffix(ending).strip("_").split("_") if name != ending else ["throughput" if "/" in unit else name]
    )
    statistics = [_STATISTICS[word] for word in words if word in _STATISTICS]
    text = _NAMES.get(name) or " ".join(
        [*statistics, *(_WORDS.get(word, word) for word in words if word not in _STATISTICS)]
    )
    largest = max(map(abs, values), default=0)
    power = min(highest, max(lowest, math.floor(math.log10(largest) / 3))) if largest else 0
    return Quantity(f"{workload}: {text}" if workload else text, _PREFIXES[power] + unit, 1000.0**power)


def setting_axis(key: str, values: Sequence[str]) -> SettingAxis:
    """Numbers, rates and sizes stand at their values. Any other values are spaced evenly."""
    owner, _, name = key.lower().rpartition(".")
    readers = [(float, ""), (parse_size, "_bytes"), (lambda text: parse_rate(text, bytes_allowed=True), "_bps")]
    if name.endswith(_RATE_KEYS):  # 400G could also be a size
        readers.reverse()
    for read, ending in readers:
        with suppress(ValueError):
            numbers = [read(value) for value in values]
            if all(map(math.isfinite, numbers)) and len(set(numbers)) == len(numbers):
                shown = quantity(name.removesuffix(ending) + ending, numbers)
                label = shown._replace(name=_NAMES.get(name, shown.name)).label
                label = "offered load (share of capacity)" if name == "load" else label
                prefix = f"{owner.partition('.')[2]}: " if "." in owner else ""
                return SettingAxis(
                    prefix + label, {v: n / shown.factor for v, n in zip(values, numbers, strict=True)}, True
                )
    return SettingAxis(key, {value: place for place, value in enumerate(values)}, False)


def _unevenness(ordered: Sequence[float]) -> float:
    """The widest gap, as a share of the whole range."""
    return max(b - a for a, b in itertools.pairwise(ordered)) / (ordered[-1] - ordered[0])
