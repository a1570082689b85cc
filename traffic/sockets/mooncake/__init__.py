"""Has Mooncake's transfer engine, which SGLang and vLLM use, carry the transfers in place of our own sender."""
