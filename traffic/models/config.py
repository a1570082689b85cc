"""Works out a model's KV cache from its Hugging Face `config.json`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.textfile import read_text
from zcube.traffic.models.vocabulary import KNOWN_TYPES, NO_PLAIN_DEFAULT, PLAIN_FIELDS, SYNONYMS

MAX_CHARACTERS = 1_000_000
Config = Mapping[str, Any]

_GROWING_LAYERS, _FIXED_LAYERS = ("full_attention",), ("sliding_attention", "chunked_attention", "linear_attention")
_ADVICE = "set workload.bytes_per_token instead, and for serving kv_heads too"


@dataclass(frozen=True)
class Model:
    architecture: str
    layers: int
    cache_layers: int  # the layers whose cache grows with the prompt
    kv_heads: int  # the largest number of pieces into which tensor parallelism can split the cache
    shape: str
    bytes_per_token: dict[int, int]  # by the cache's precision in bits
    remarks: tuple[str, ...]
    config: Config = field(compare=False)  # the config's fields for the language model


def read_config(path: Path) -> Model:
    text = read_text(path, MAX_CHARACTERS, "a model's config.json")
    with located(str(path)):
        try:
            config = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: not valid JSON ({error.msg})") from error
        except (RecursionError, ValueError):
            raise InputError("it nests too deep or holds too long a number; give a model's config.json") from None
        if not isinstance(config, dict):
            raise InputError("a model's config.json must be one JSON object")
        return model_from_config(config)


def model_from_config(given: Config) -> Model:
    config = _flattened(given)
    kind = str(config.get("model_type", "unnamed"))[:60]
    remarks = []
    if kind not in KNOWN_TYPES:
        # An unknown type is accepted if all its fields are known, since none can then describe another kind of cache.
        if unknown := [key for key in config if not PLAIN_FIELDS.fullmatch(key)]:
            raise InputError(
                f"the architecture '{kind}' is not understood (it has {', '.join(unknown[:3]):.120}); {_ADVICE}"
            )
        remarks.append(f"The type '{kind}' is not a known one, but it has only the fields of plain attention.")
    layers = count(config, "num_hidden_layers")
    for key, types in NO_PLAIN_DEFAULT.items():
        if kind in KNOWN_TYPES and re.match(types, kind):
            count(config, key)
    growing = _growing_layers(config, kind, layers)
    if growing < layers:
        remarks.append(f"{layers - growing} layers keep a window or a state of fixed size, which is left out.")
    elif (window := config.get("sliding_window")) and config.get("use_sliding_window", True):
        remarks.append(f"It attends to only the last {window} tokens; the cache of a longer prompt is overestimated.")
    heads, shape, layer_bytes = _latent_cache(config) if "kv_lora_rank" in config else _grouped_cache(config)
    sizes = {bits: growing * size for bits, size in layer_bytes.items()}
    return Model(kind, layers, growing, heads, shape, sizes, tuple(remarks), config)


def _flattened(given: Config) -> dict[str, Any]:
    """Returns the language model's fields under their standard names. A multimodal config nests them one level down."""
    config = {key.strip().lower(): value for key, value in given.items() if value is not None}
    for key in ("text_config", "language_config", "llm_config"):
        if isinstance(config.get(key), dict):
            inner = {name.strip().lower(): value for name, value in config[key].items() if value is not None}
            config = {"model_type": config.get("model_type", "unnamed")} | inner
    return {SYNONYMS.get(key, key): value for key, value in config.items()}


def count(config: Config, key: str, default: int | None = None) -> int:
    """Returns a field that must be a whole number above zero."""
    value = config.get(key, default)
    if value is None:
        raise InputError(f"there is no {key}, so the model's cache is not understood; add it, or {_ADVICE}")
    if not re.fullmatch(r"[1-9]\d{0,6}(\.0+)?", str(value).strip()):
        raise InputError(f"{key} is {value!r:.40}; it must be a whole number above zero")
    return int(float(value))


def _growing_layers(config: Config, kind: str, layers: int) -> int:
    if "layer_types" in config:
        types = config["layer_types"]
        if not isinstance(types, list) or len(types) != layers:
            raise InputError(f"layer_types must list one type for each of the {layers} layers")
        if unknown := [name for name in types if name not in _GROWING_LAYERS + _FIXED_LAYERS]:
            raise InputError(f"a layer of type {unknown[0]!r:.40} is not understood; {_ADVICE}")
        growing = sum(name in _GROWING_LAYERS for name in types)
    elif config.get("use_sliding_window") and "sliding_window" in config:
        growing = min(layers, count(config, "max_window_layers", layers))
    else:
        key = "full_attention_interval" if "full_attention_interval" in config else "sliding_window_pattern"
        growing = layers // count(config, key, KNOWN_TYPES.get(kind, 1))
    if not growing:
        raise InputError(f"no layer has a cache that grows with the prompt; {_ADVICE}")
    return growing


def _latent_cache(config: Config) -> tuple[int, str, dict[int, int]]:
    """Returns the KV heads, a description and a layer's bytes per token, for multi-head latent attention (MLA).

    MLA keeps one compressed vector in each layer, whatever the number of heads.
    """
    rank, rotary = count(config, "kv_lora_rank"), count(config, "qk_rope_head_dim")
    if "index_head_dim" not in config:
        return 1, f"MLA {rank}+{rotary}", {16: 2 * (rank + rotary), 8: rank + rotary}
    # Sparse attention also caches a key for its indexer. In an 8-bit cache, the rotary part stays at 16 bits.
    indexer = _scaled_bytes(count(config, "index_head_dim"))
    sizes = {16: 2 * (rank + rotary) + indexer, 8: _scaled_bytes(rank) + 2 * rotary + indexer}
    return 1, f"MLA {rank}+{rotary}, and {indexer} bytes of indexer cache", sizes


def _scaled_bytes(numbers: int) -> int:
    """Returns the size of that many 8-bit numbers, with a four-byte scale factor for every 128 of them."""
    return numbers + 4 * -(-numbers // 128)


def _grouped_cache(config: Config) -> tuple[int, str, dict[int, int]]:
    """Returns the KV heads, a description and a layer's bytes per token, for plain or grouped-query attention."""
    kv_heads = count(config, "num_key_value_heads" if "num_key_value_heads" in config else "num_attention_heads")
    if "head_dim" in config:
        size = count(config, "head_dim")
    else:
        size, rest = divmod(count(config, "hidden_size"), count(config, "num_attention_heads"))
        if rest:
            raise InputError("there is no head_dim, and num_attention_heads does not divide hidden_size; add head_dim")
    numbers = 2 * kv_heads * size  # a key and a value
    return kv_heads, f"{kv_heads} KV heads of {size}", {16: 2 * numbers, 8: numbers}
