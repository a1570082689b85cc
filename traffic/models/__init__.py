"""The sizes of language models that decide their network traffic: the KV cache and the experts."""
