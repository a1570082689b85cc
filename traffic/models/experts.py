"""A Mixture-of-Experts model's sizes, from its config. Weights are counted in parameters."""

from dataclasses import dataclass

from zcube.testbed.errors import InputError
from zcube.traffic.models.config import Config, Model, count


@dataclass(frozen=True)
class Experts:
    hidden: int
    layers: int
    dense_layers: int  # the first, which have no experts
    experts: int
    top_k: int
    expert_weights: int  # of one
    shared_weights: int  # of a layer's shared experts
    dense_weights: int  # of a dense layer's feed-forward part
    attention_weights: int  # of a layer
    embedding_weights: int
    attention_flops: float  # in an average layer, for each token that is attended to
    most_attended: int | None  # under sparse attention

    @property
    def moe_layers(self) -> int:
        return self.layers - self.dense_layers

    def weights(self, gpus: int = 1) -> int:
        """On each GPU, if so many share the experts and each has all the rest."""
        per_moe_layer = self.shared_weights + self.experts // gpus * self.expert_weights
        feed_forward = self.dense_layers * self.dense_weights + self.moe_layers * per_moe_layer
        return self.embedding_weights + self.layers * self.attention_weights + feed_forward


def experts_of(model: Model) -> Experts:
    config = model.config
    key = next((key for key in ("n_routed_experts", "num_experts", "num_local_experts") if config.get(key)), None)
    if key is None:
        raise InputError(f"this {model.architecture} model has no experts; try deepseek-v3")

    def given(name: str) -> int:
        return _needed(config, name) if str(config.get(name, 0)).strip("0. ") else 0

    hidden, top_k = _needed(config, "hidden_size"), _needed(config, "num_experts_per_tok")
    width = given("moe_intermediate_size") or _needed(config, "intermediate_size")
    dense_layers = given("first_k_dense_replace")
    if top_k > given(key) or dense_layers >= model.layers:
        raise InputError("it picks more experts than it has, or has them in no layer")
    if max(given("moe_layer_freq"), given("decoder_sparse_step")) > 1 or config.get("mlp_only_layers"):
        raise InputError("a model with dense layers among those of experts is not understood")
    weights, flops = _attention(config, hidden)
    return Experts(
        hidden,
        model.layers,
        dense_layers,
        given(key),
        top_k,
        expert_weights=3 * hidden * width,
        shared_weights=3 * hidden * (given("n_shared_experts") * width + given("shared_expert_intermediate_size")),
        dense_weights=3 * hidden * given("intermediate_size"),
        attention_weights=weights,
        embedding_weights=2 * hidden * _needed(config, "vocab_size"),
        attention_flops=flops * model.cache_layers / model.layers,
        most_attended=given("index_topk") or None,
    )


def _attention(config: Config, hidden: int) -> tuple[int, int]:
    heads = _needed(config, "num_attention_heads")
    if "kv_lora_rank" not in config:
        size = count(config, "head_dim", hidden // heads)
        return 2 * hidden * size * (heads + count(config, "num_key_value_heads", heads)), 4 * heads * size
    names = ("kv_lora_rank", "qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim")
    rank, rotary, plain, value = (_needed(config, name) for name in names)
    query = heads * (plain + rotary)
    to_query = count(config, "q_lora_rank") * (hidden + query) if "q_lora_rank" in config else hidden * query
    to_cache = hidden * (rank + rotary) + rank * heads * (plain + value)
    return to_query + to_cache + heads * value * hidden, 2 * heads * (2 * rank + rotary)


def _needed(config: Config, key: str) -> int:
    if key not in config:
        raise InputError(f"there is no {key}, so the model's weights cannot be counted; add it")
    return count(config, key)
