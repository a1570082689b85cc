"""The settings that choose a compute model, and the choice among its sources."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, field_validator

from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.io.remarks import remark
from zcube.testbed.io.settings import Count
from zcube.testbed.io.textfile import read_text
from zcube.testbed.io.yamlfile import read_settings
from zcube.traffic.compute import aiconfigurator
from zcube.traffic.compute.corrections import Correction, shipped_corrections
from zcube.traffic.compute.curves import NotMeasured, Source
from zcube.traffic.compute.hardware import BUILTIN_HARDWARE, Gpu, Hardware
from zcube.traffic.compute.layout import Layout, Phase
from zcube.traffic.compute.measured import Backend, Measured, shipped_rows, table_path
from zcube.traffic.compute.own_table import read_own_table
from zcube.traffic.compute.roofline import Roofline
from zcube.traffic.compute.timer import PassTimer
from zcube.traffic.models.bundled import aiconfigurator_folder, config_file
from zcube.traffic.models.config import MAX_CHARACTERS, Model
from zcube.traffic.models.presets import PRESETS, ModelSettings, load_model
from zcube.traffic.models.weights import Weights, has_experts, usual_bits, weights_of

Basis = Literal["measured", "roofline", "own table", "fixed speeds"]

_EXTRA = "pip install 'zcube-testbed[profiles]'"


class Speeds(NamedTuple):
    timer: PassTimer
    basis: Basis
    handover_s: float = 0.0


class ComputeSettings(ModelSettings):
    gpu: str | None = None
    backend: Backend = "sglang"
    weight_bits: Annotated[Count, Field(json_schema_extra={"enum": [4, 8, 16]})] | None = None
    hardware: Path | None = None
    compute_table: Path | None = None
    corrections: bool | Correction = True

    @field_validator("backend", mode="before")
    @classmethod
    def _backend_in_any_spelling(cls, given: object) -> str:
        name = str(given).lower().replace("-", "").replace("_", "")
        return "trtllm" if name == "tensorrtllm" else name

    @field_validator("weight_bits")
    @classmethod
    def _usual_precision(cls, bits: int | None) -> int | None:
        if bits not in (4, 8, 16):
            raise InputError(f"expected 4, 8 or 16, not {bits}")
        return bits

    def compute(self, usual_gpu: str | None = None) -> "Compute":
        """Without `gpu`, it is `usual_gpu` if the hardware file has that, and otherwise the file's first GPU."""
        hardware = read_settings(Hardware, self.hardware or BUILTIN_HARDWARE, "a hardware file")
        names = {name.lower(): name for name in hardware.gpus}
        wanted = self.gpu.lower().removesuffix("_sxm") if self.gpu else usual_gpu
        if not self.gpu or self.gpu.lower() in names or wanted in names:
            name = names.get((self.gpu or "").lower()) or names.get(wanted or "", next(iter(hardware.gpus)))
            return Compute(self, hardware, name, hardware.gpus[name], load_model(self.model))
        others = {} if self.hardware else aiconfigurator.known_gpus()
        if wanted not in others:
            more = "" if self.hardware or others else f" (there are more after {_EXTRA})"
            known = dict.fromkeys([*hardware.gpus, *others])
            raise InputError(f"the hardware file has no GPU '{self.gpu}'; {suggest(self.gpu, known)}{more}")
        return Compute(self, hardware, wanted, aiconfigurator.data_sheet(wanted), load_model(self.model))


@dataclass(frozen=True)
class Compute:
    """A model on a kind of GPU."""

    settings: ComputeSettings
    hardware: Hardware
    gpu_name: str
    gpu: Gpu
    model: Model

    @property
    def weight_bits(self) -> int:
        return self.settings.weight_bits or usual_bits(self.model)

    @property
    def has_experts(self) -> bool:
        return has_experts(self.model)

    def weights(self) -> Weights:
        with located(self.settings.model):
            return weights_of(self.model)

    def usable_bytes(self) -> float:
        return self.gpu.memory * self.hardware.efficiency.memory

    def weight_bytes(self, layout: Layout) -> float:
        """On each GPU."""
        return self.weights().weights(layout.gpus, layout.tp) * self.weight_bits / 8

    def speeds(self, phase: Phase, layout: Layout, exchanges_played: bool) -> Speeds:
        """From the user's table, else from measurements, else from the roofline."""
        settings, lack = self.settings, None
        if settings.compute_table:
            parts = read_own_table(settings.compute_table).parts(phase, layout, exchanges_played)
            return Speeds(PassTimer(layout, parts), "own table")
        for source in self._measured_sources():
            try:
                parts = source.parts(phase, layout, exchanges_played)
            except NotMeasured as error:
                lack = error
                continue
            fix = self._correction()
            if phase == "prefill":
                timer = PassTimer(layout, parts.corrected(fix.prefill), pass_s=fix.prefill_pass_s)
            else:
                timer = PassTimer(layout, parts.corrected(fix.decode), token_s=fix.decode_request_s)
            return Speeds(timer, "measured", fix.handover_s)
        timer = PassTimer(layout, self.roofline().parts(phase, layout, exchanges_played))
        if not settings.hardware:
            cause = f" ({lack})" if lack else ""
            advice = (
                "Another weight_bits or backend may have one."
                if aiconfigurator_folder()
                else f"There are more profiles after {_EXTRA}."
            )
            remark(
                f"{phase.capitalize()} of {settings.model} on the {self.gpu_name} has no measured profile{cause}, "
                f"so its times come from a roofline, which may be far too fast. {advice}"
            )
        return Speeds(timer, "roofline")

    def roofline(self) -> Roofline:
        token_bytes = self.settings.bytes_per_token or self.model.cache[self.settings.cache_bits].token_bytes
        efficiency = self.hardware.efficiency
        return Roofline(self.weights(), self.gpu, efficiency, self.weight_bits, token_bytes, self.model.kv_heads)

    def describe(self, basis: Basis) -> str:
        """Where times come from, as it would follow the word "from"."""
        return {
            "measured": f"aiconfigurator's measured profiles of {self.settings.backend} on the {self.gpu_name}",
            "roofline": f"a roofline of the {self.gpu_name}, not from measurements",
            "own table": "your table",
            "fixed speeds": "fixed speeds",
        }[basis]

    def _correction(self) -> Correction:
        chosen = self.settings.corrections
        if isinstance(chosen, Correction):
            return chosen
        return shipped_corrections().of(self.settings.backend, self.gpu_name) if chosen else Correction()

    def _measured_sources(self) -> Iterator[Source]:
        """A user's hardware file gives speeds of its own, so no profile replaces them."""
        settings, preset = self.settings, self._preset()
        if settings.hardware:
            return
        measured = partial(Measured, cache_bits=settings.cache_bits, has_experts=self.has_experts)
        if preset and (path := table_path(preset, self.gpu_name, settings.backend, self.weight_bits)).exists():
            yield measured(partial(shipped_rows, path))
        if self.gpu_name in aiconfigurator.known_gpus():
            if preset:
                model = aiconfigurator.PRESET_NAMES[preset]
            else:
                model = read_text(config_file(Path(settings.model)), MAX_CHARACTERS, "a model's config.json")
            yield measured(aiconfigurator.Profile(model, self.gpu_name, settings.backend, self.weight_bits).rows)

    def _preset(self) -> str | None:
        """The preset that has this model's shape."""
        with suppress(InputError):
            shape = weights_of(self.model), self.model.cache
            for name in aiconfigurator.PRESET_NAMES:
                if shape == (weights_of(PRESETS[name]), PRESETS[name].cache):
                    return name
        return None
