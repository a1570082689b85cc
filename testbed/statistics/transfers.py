"""The counts and times of a set of transfers."""

from collections.abc import Sequence

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.statistics.summaries import Durations, DurationsWithInterval, describe, describe_with_interval

TimedOutcome = tuple[Outcome, float]  # with its ideal time: on a non-blocking fabric with the same NICs


class TransferStatistics(ResultModel):
    """Transfers that stay inside a server count only in `nvlink_transfers`."""

    transfers: int
    completed: int
    cut_off: int
    waited: int  # for a decode GPU with room
    mean_wait_s: float
    nvlink_transfers: int
    completion_s: DurationsWithInterval
    ideal_s: Durations
    slowdown: float | None  # the mean time over the mean ideal time


def transfer_statistics(*cases: Sequence[TimedOutcome]) -> TransferStatistics:
    """Of one case's transfers in order of their starts, or of several cases together."""
    timed = [(outcome, ideal_s) for case in cases for outcome, ideal_s in case if outcome.over_fabric]
    outcomes = [outcome for outcome, _ in timed]
    durations_s = [outcome.completion_s for outcome in outcomes]
    completion = describe_with_interval(durations_s)
    if len(cases) > 1:  # cases are different traffic, so an interval across them would mean nothing
        completion = completion.model_copy(update={"mean_ci95": None})
    ideal = describe([ideal_s for _, ideal_s in timed])
    return TransferStatistics(
        transfers=len(outcomes),
        completed=len(durations_s) - durations_s.count(None),
        cut_off=sum(outcome.cut_off for outcome in outcomes),
        waited=sum(outcome.waited_s > 0 for outcome in outcomes),
        mean_wait_s=sum(outcome.waited_s for outcome in outcomes) / max(1, len(outcomes)),
        nvlink_transfers=sum(map(len, cases)) - len(outcomes),
        completion_s=completion,
        ideal_s=ideal,
        slowdown=completion.mean / ideal.mean if completion.mean and ideal.mean else None,
    )
