"""The speed and memory of prefill and decode instances, and the service-level objective (SLO).

The defaults describe GLM-5 on H200s, whichever model the scenario names.
"""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from zcube.testbed.io.settings import Count, NotNegative, Positive, Settings, Size

# Assumed: a GPU's 141 GB, minus an eighth of 744B weights at 8 bits, minus 8 GB of working memory.
_CACHE_BYTES = 40 * 10**9


class Prefill(Settings):
    tp: Count | None = None  # the tensor-parallel size; None means a whole server
    split: Literal["heads", "layers"] = "heads"
    tokens_per_s_per_gpu: Annotated[Positive, Field(ge=1, le=1e9)] = 1500.0  # derived from vLLM's recipes
    chunk_tokens: Count = 8192  # assumed
    cache_per_gpu: Size = _CACHE_BYTES

    @field_validator("split", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> str:
        return str(given).lower()


class Decode(Settings):
    tp: Count = 1  # 1 means data-parallel attention
    # vLLM's recipes give 35 ms with 32 requests on 8 GPUs. The split between the next two settings is assumed.
    step_s: Annotated[Positive, Field(le=100)] = 0.025
    step_s_per_request: Annotated[NotNegative, Field(le=100)] = 0.0025  # added for each request on a GPU
    max_batch: Count = 256
    cache_per_gpu: Size = _CACHE_BYTES

    def step_time_s(self, batch: int) -> float:
        return self.step_s + self.step_s_per_request * batch / self.tp


class Slo(Settings):
    ttft_s: Positive = 5.0
    tpot_s: Positive = 0.05
