"""How fast instances compute, and what they have room for. The defaults are GLM-5's on H200s, whatever the model."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from zcube.testbed.io.settings import Count, NotNegative, Positive, Settings, Size

_CACHE_BYTES = 40 * 10**9  # assumed: 141 GB, less an eighth of 744B weights at 8 bits and 8 GB to work in


class Prefill(Settings):
    tp: Count | None = None  # a whole server
    split: Literal["heads", "layers"] = "heads"
    tokens_per_s_per_gpu: Annotated[Positive, Field(ge=1, le=1e9)] = 1500.0  # derived from vLLM's recipes
    chunk_tokens: Count = 8192  # assumed
    cache_per_gpu: Size = _CACHE_BYTES

    @field_validator("split", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> str:
        return str(given).lower()


class Decode(Settings):
    tp: Count = 1  # data-parallel attention
    # vLLM's recipes give 35 ms with 32 requests on 8 GPUs. How that divides between these two is assumed.
    step_s: Annotated[Positive, Field(le=100)] = 0.025
    step_s_per_request: Annotated[NotNegative, Field(le=100)] = 0.0025  # for each that a GPU has
    max_batch: Count = 256
    cache_per_gpu: Size = _CACHE_BYTES

    def step_time_s(self, batch: int) -> float:
        return self.step_s + self.step_s_per_request * batch / self.tp


class Slo(Settings):
    ttft_s: Positive = 5.0
    tpot_s: Positive = 0.05
