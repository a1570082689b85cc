"""The model types and fields in Hugging Face configs whose effect on the KV cache is known."""

import re

_EVERY_LAYER = """
    deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 glm_moe_dsa glm4_moe_lite
    llama mistral mixtral ministral phi phi3 gemma granite granitemoe cohere olmo olmo2 olmoe smollm3 starcoder2
    glm glm4 glm4_moe minimax_m2 internlm2 gpt2 gptj gpt_neox opt
    qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen2_5_vl_text qwen3 qwen3_moe qwen3_vl_text qwen3_vl_moe_text
"""
# For each type, N means that one layer in N has full attention, unless the config lists its layers.
KNOWN_TYPES = dict.fromkeys(_EVERY_LAYER.split(), 1) | {
    "gemma2": 2,
    "gpt_oss": 2,
    "gemma3_text": 6,
    "qwen3_next": 4,
    "qwen3_5_text": 4,
    "qwen3_5_moe_text": 4,
}

_LATENT = "deepseek|kimi|glm_moe_dsa|glm4_moe_lite"
# A config omits a field that has its type's default value. For the types that match these patterns, the default is not
# that of plain attention, so the field is required.
NO_PLAIN_DEFAULT = {
    "kv_lora_rank": _LATENT,
    "index_head_dim": "deepseek_v32|glm_moe_dsa",
    "head_dim": r"gemma|gpt_oss|minimax|qwen3(?!_moe$)|glm4?$",
    "num_key_value_heads": rf"(?!{_LATENT}|llama|phi|olmo|gpt2|gptj|gpt_neox|opt|cohere|granite|internlm)",
}

SYNONYMS = {"n_layer": "num_hidden_layers", "n_head": "num_attention_heads", "n_embd": "hidden_size"}

PLAIN_FIELDS = re.compile(
    r"""
    num_hidden_layers | num_attention_heads | num_key_value_heads | head_dim | hidden_size | layer_types
    | kv_lora_rank | q_lora_rank | qk_(nope_|rope_)head_dim
    | model_type | architectures | auto_map | _.* | transformers_version | (torch_)?dtype | quantization_config
    | use_cache | vocab_size | .*_token_id | tie_word_embeddings | initializer_range | pretraining_tp
    | max_position_embeddings | rope_.* | .*_(bias|dropout|eps) | hidden_act | .*intermediate_size
    | (n|num)_(\w+_)?experts(_per_tok)? | norm_topk_prob | first_k_dense_replace | router_.* | output_router_logits
    """,
    re.VERBOSE,
)
