"""KV-cache bytes per token at 16 bits, worked out from each model's published configuration."""


def _latent(layers: int, rank: int, rotary: int, indexer_bytes: int = 0) -> int:
    """Multi-head latent attention (MLA) keeps one compressed vector a layer, whatever the head count."""
    return layers * (2 * (rank + rotary) + indexer_bytes)


def _grouped(full_attention_layers: int, kv_heads: int, head_size: int) -> int:
    return full_attention_layers * kv_heads * head_size * 2 * 2  # a key and a value


BYTES_PER_TOKEN = {
    "glm-5": _latent(78, 512, 64, indexer_bytes=132),
    "deepseek-v3": _latent(61, 512, 64),
    "llama-3.1-70b": _grouped(80, 8, 128),
    "qwen3-235b": _grouped(94, 4, 128),
    "qwen3.5-397b": _grouped(15, 2, 256),
    "gpt-oss-120b": _grouped(18, 8, 64),
}
