"""The counts and times of a set of transfers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.statistics.slowdown import FlowSlowdown, flow_slowdown
from zcube.testbed.statistics.summaries import Durations, DurationsWithInterval, describe, describe_with_interval


class TimedOutcomes(NamedTuple):
    outcomes: Sequence[Outcome]
    ideal_s: Mapping[int, float]  # by transfer id: its time on a non-blocking fabric with the same NICs
    alone_s: Mapping[int, float]  # by transfer id: its time if nothing else were sent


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
    flow_slowdown: FlowSlowdown | None = None


def transfer_statistics(*cases: TimedOutcomes) -> TransferStatistics:
    """Of one case's transfers in order of their starts, or of several cases together."""
    outcomes = [outcome for case in cases for outcome in case.outcomes if outcome.over_fabric]
    durations_s = [outcome.completion_s for outcome in outcomes]
    completion = describe_with_interval(durations_s)
    if len(cases) > 1:  # cases are different traffic, so an interval across them would mean nothing
        completion = completion.model_copy(update={"mean_ci95": None})
    ideal = describe([case.ideal_s[sent.transfer.id] for case in cases for sent in case.outcomes if sent.over_fabric])
    alone_s = [case.alone_s[sent.transfer.id] for case in cases for sent in case.outcomes if sent.over_fabric]
    slowdowns = np.nan_to_num(np.array(durations_s, float), nan=np.inf) / alone_s
    return TransferStatistics(
        transfers=len(outcomes),
        completed=len(durations_s) - durations_s.count(None),
        cut_off=sum(outcome.cut_off for outcome in outcomes),
        waited=sum(outcome.waited_s > 0 for outcome in outcomes),
        mean_wait_s=sum(outcome.waited_s for outcome in outcomes) / max(1, len(outcomes)),
        nvlink_transfers=sum(len(case.outcomes) for case in cases) - len(outcomes),
        completion_s=completion,
        ideal_s=ideal,
        slowdown=completion.mean / ideal.mean if completion.mean and ideal.mean else None,
        flow_slowdown=flow_slowdown(np.array([sent.transfer.size_bytes for sent in outcomes], float), slowdowns),
    )
