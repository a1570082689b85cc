"""Models by name, each with the figures from its published config that size its cache."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from testbed.errors import InputError, suggest
from testbed.settings import Count, Settings, Size
from traffic.models.config import Model, read_config, understand


def _latent(kind: str, layers: int, **more: int) -> Model:
    return understand({"model_type": kind, "n_layer": layers, "kv_lora_rank": 512, "qk_rope_head_dim": 64, **more})


def _grouped(kind: str, layers: int, kv_heads: int, head_dim: int) -> Model:
    return understand({"model_type": kind, "n_layer": layers, "num_key_value_heads": kv_heads, "head_dim": head_dim})


PRESETS = {
    "glm-5": _latent("glm_moe_dsa", 78, index_head_dim=128),
    "glm-5.1": _latent("glm_moe_dsa", 78, index_head_dim=128),
    "deepseek-v3": _latent("deepseek_v3", 61),
    "llama-3.1-70b": _grouped("llama", 80, 8, 128),
    "qwen3-235b": _grouped("qwen3_moe", 94, 4, 128),
    "qwen3.5-397b": _grouped("qwen3_5_moe_text", 60, 2, 256),
    "gpt-oss-120b": _grouped("gpt_oss", 36, 8, 64),
}


def names_file(model: str) -> bool:
    return model.lower().endswith((".json", ".json.gz")) or len(Path(model).parts) > 1


def load_model(model: str) -> Model:
    """A preset, a config.json, or the folder that holds one."""
    if model in PRESETS:
        return PRESETS[model]
    path = Path(model)
    return read_config(path / "config.json" if path.is_dir() else path)


class ModelSettings(Settings):
    model: str = "glm-5"
    cache_bits: Annotated[Count, Field(ge=8, le=16, multiple_of=8)] = 16
    bytes_per_token: Size | None = None

    @field_validator("model", mode="before")
    @classmethod
    def _preset_or_file(cls, given: object) -> str:
        name = str(given)
        if not names_file(name) and name.lower() not in PRESETS:
            raise InputError(
                f"unknown model '{name}'; {suggest(name, PRESETS)} (or give a config.json, or set bytes_per_token)"
            )
        return name if names_file(name) else name.lower()

    def token_bytes(self) -> int:
        return self.bytes_per_token or load_model(self.model).bytes_per_token[self.cache_bits]
