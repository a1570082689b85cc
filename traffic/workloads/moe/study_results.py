"""The results of the cost study, as summary.json holds them."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from zcube.testbed.io.result_model import ResultModel
from zcube.testbed.io.wording import between


class ExchangeLine(ResultModel):
    """The time of an exchange along one chain of transfers, as a linear function of its bytes."""

    latency_s: float
    slowdown: float  # its time without latency, divided by the time that its bytes take at a GPU's full rate


class BestBatch(ResultModel):
    """The batch that gives the most tokens within a limit on the time per output token.

    `batch` is 0 if no batch meets the limit. `held_by` says what stops the batch from being larger.
    """

    batch: int
    overlap: bool
    tpot_s: float | None
    tokens_per_s_per_gpu: float
    held_by: Literal["memory", "the limit"]
    usd_per_gpu: float
    tokens_per_s_per_usd: float


class StudyRow(BestBatch):
    """One fabric, at one link rate, under one limit."""

    gpus: int
    tpot_limit_s: float
    fabric: str
    type: str
    switchless: bool
    has_nics: bool
    link_share: float  # the link rate, as a share of the GPU's standard link rate
    rate_bps: float
    pareto: bool  # no other row of its size and limit is both cheaper and faster


class Gain(ResultModel):
    """A relative gain in tokens for a dollar."""

    gpus: int
    tpot_limit_s: float
    gain: float


class ThinnerLinkGain(Gain):
    rate_bps: float  # the most cost-effective link rate


class Sensitivity(ResultModel):
    change: str
    winners: dict[str, int]  # how often each type of fabric is the most cost-effective
    against_scale_up: list[Gain]


class CostStudy(ResultModel):
    gpu_usd: float
    exchanges: dict[str, dict[str, list[ExchangeLine]]]  # by fabric, then dispatch or combine
    rows: Annotated[list[StudyRow], Field(min_length=1)]  # at the GPU's standard link rate
    swept: list[StudyRow]  # at other rates
    against_scale_up: list[Gain]
    against_best_scale_up: list[Gain]  # if both sides may have thinner links
    thinner: list[ThinnerLinkGain]
    sensitivity: list[Sensitivity]
    finding: str


def gain_range(gains: Sequence[Gain]) -> str:
    """Describe the range from the lowest gain to the highest, in words."""
    values = [entry.gain for entry in gains]
    return between(min(values), max(values)) if values else "–"
