"""The scenario `mooncake`, sent by Mooncake's transfer engine and by our own sender."""

import statistics

from benchmarks.common import ROUNDS, Result, Rows, measure
from zcube.testbed.io.units import format_size, format_time


def _mean_s(rounds: list[Result], label: str, case: str) -> float:
    return statistics.median(float(result.times_s(label, case).mean()) for result in rounds)


def _share_of_nic(result: Result, label: str, case: str) -> float:
    """The transfers' bits over their time, as a share of the NIC's rate. With two ports, one alone gives a half."""
    size_bytes = sum(float(row["bytes"]) for row in result.rows(label, case))
    return float(8 * size_bytes / result.times_s(label, case).sum() / 400e9)


def run() -> Rows:
    senders = ("mooncake", "builtin")
    theirs, ours = ([measure("mooncake", "ovs", {"workload.sender": name}) for _ in range(ROUNDS)] for name in senders)
    fluid = measure("mooncake", "fluid")
    yield "Senders", "Fabric", "Mooncake", "Our sender", "`fluid`", "Mooncake's share of the NIC", "Checked", "Faithful"
    for label, case, measured in theirs[0].cases():
        faithful = sum(result.verdict(label, case).startswith("faithful") for result in theirs + ours)
        yield (
            case,
            label,
            *(format_time(_mean_s(rounds, label, case)) for rounds in (theirs, ours, [fluid])),
            f"{statistics.median(_share_of_nic(result, label, case) for result in theirs):.1%}",
            format_size(measured["verified_bytes"]),
            f"{faithful} of {2 * ROUNDS}",
        )
