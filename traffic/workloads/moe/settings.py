"""The settings of workload `moe`, and its program: the dispatch and the combine of each layer of one decode step."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics.shape import Cluster, divisors, nearest
from zcube.testbed.io.settings import Count, NotNegative, Positive, Settings
from zcube.testbed.io.units import format_size
from zcube.testbed.io.yamlfile import read_settings
from zcube.testbed.model.job import ONLY_CASE
from zcube.traffic.models.experts import experts_of
from zcube.traffic.models.presets import ModelSettings, load_model
from zcube.traffic.workloads.base.settings import Case
from zcube.traffic.workloads.collective.all_to_all import Weights, all_to_all
from zcube.traffic.workloads.collective.program import Program
from zcube.traffic.workloads.collective.settings import ProgramSettings
from zcube.traffic.workloads.moe.decoder import BYTES_PER_NUMBER, Decoder, parts
from zcube.traffic.workloads.moe.hardware import SHIPPED, Hardware


class Study(Settings):
    tpot_limits_s: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=8)] = (0.02, 0.05, 0.1)
    link_shares: Annotated[tuple[Positive, ...], Field(max_length=24)] = (1 / 9, 2 / 9, 1 / 3, 4 / 9, 2 / 3, 4 / 3, 2)


class Moe(ProgramSettings, ModelSettings):
    model: str = "deepseek-v3"
    batch: Annotated[Count, Field(le=10**6)] = 64  # requests on each GPU
    context_tokens: Annotated[Count, Field(le=10**8)] = 4096
    layers: Count | Literal["all"] = 3  # that are played; the rest are taken to be alike
    skew: Annotated[NotNegative, Field(le=5)] = 0.0  # the exponent of a Zipf law
    overlap: bool = False
    hop_latency_s: Annotated[NotNegative, Field(le=1)] = 1e-6
    hardware: Path | None = None
    gpu: str | None = None
    study: Study | None = None

    def cases(self, cluster: Cluster, seed: int) -> dict[str, Case]:
        hardware = read_settings(Hardware, self.hardware or SHIPPED, "a hardware file")
        name, gpu = hardware.gpu(self.gpu)
        with located(self.model):
            model = experts_of(load_model(self.model))
        if model.experts % cluster.gpus:
            raise InputError(
                f"{model.experts} experts do not divide among {cluster.gpus} GPUs; "
                f"try gpus={nearest(cluster.gpus, divisors(model.experts))}"
            )
        decoder = Decoder(model, gpu, hardware.efficiency, cluster.gpus, self.context_tokens, self.token_bytes())
        if (most := decoder.largest_batch()) < (1 if self.study else self.batch):
            raise InputError(
                f"the model does not fit in memory on {cluster.gpus} GPUs: each has "
                f"{format_size(gpu.memory * hardware.efficiency.memory)} to use, the weights take "
                f"{format_size(model.weights(cluster.gpus))}, and that leaves room for a batch of {most:,}; "
                "use more GPUs, or lower batch or context_tokens"
            )
        if self.background:
            self.check_can_share()
        layers = model.moe_layers if self.layers == "all" else min(self.layers, model.moe_layers)
        if self.overlap and (self.batch < 2 or layers < min(2, model.moe_layers)):
            raise InputError("overlap needs a batch of two or more, and two or more layers")
        step = DecodeStep(
            self.model_copy(update={"batch": min(self.batch, most)}), decoder, hardware, name, layers, seed
        )
        notes = [
            f"Compute is modelled, for {name} GPUs; these links have the scenario's rates. "
            f"{layers} of the {model.moe_layers} layers of experts were played."
        ]
        if self.skew and layers < model.moe_layers:
            notes.append("Each layer draws its popular experts afresh, so try more layers, or other seeds.")
        return {ONLY_CASE: self.program_case(step, step.write, *notes, *load_model(self.model).remarks)}

    def check_can_share(self) -> None:
        if self.study:
            raise InputError("a study scales a fabric's own exchanges, so it cannot have traffic beside them")


@dataclass(frozen=True)
class DecodeStep:
    settings: Moe
    decoder: Decoder
    hardware: Hardware
    gpu_name: str
    layers: int
    seed: int

    @property
    def halves(self) -> int:
        return 1 + self.settings.overlap

    def popularity(self, layer: int) -> Weights:
        """Each GPU's share of the tokens. A token picks an expert only once, which caps any expert's share."""
        model = self.decoder.model
        shares = np.arange(1.0, model.experts + 1) ** -self.settings.skew
        for capped in range(model.top_k):
            shares[capped:] *= (1 - capped / model.top_k) / shares[capped:].sum()
            if shares[capped] <= 1 / model.top_k:
                break
            shares[capped] = 1 / model.top_k
        order = random.Random(f"{self.seed}/experts/{layer}").sample(range(model.experts), model.experts)
        return np.asarray(shares[order].reshape(self.decoder.gpus, -1).sum(axis=1))

    def write(self, program: Program) -> None:
        decoder, batch = self.decoder, self.settings.batch / self.halves
        data = [program.start()] * self.halves
        computing = exchanging = layer_began = program.start()
        for layer in range(self.layers):
            shares = self.popularity(layer)
            for part, half in parts(self.halves):
                before = exchanging if part in BYTES_PER_NUMBER else computing
                ready = [program.wait(own) for own in zip(data[half], before, strict=True)]
                if part in BYTES_PER_NUMBER:
                    even = np.full(decoder.gpus, decoder.exchanged_bytes(part, batch))
                    sends, takes = (even, shares) if part == "dispatch" else (shares, even)
                    data[half] = exchanging = all_to_all(program, ready, sends, takes, self.settings.pxn)
                    program.time(part, ready, exchanging)
                else:
                    times_s = (decoder.compute_s(part, batch, share * decoder.gpus) for share in shares.tolist())
                    data[half] = computing = [program.wait([own], s) for own, s in zip(ready, times_s, strict=True)]
            layer_began = [program.time("layer", layer_began, exchanging)]
