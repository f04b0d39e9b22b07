"""Estimates token counts offline."""

_BYTES_PER_TEN_TOKENS = {"claude": 28, "claude-legacy": 37, "o200k": 42}


def estimate_tokens(text: str, tokenizer: str) -> int:
    """About how many tokens `text` takes. A tokenizer that is not known is read as o200k."""
    size = len(text.encode("utf-8", "replace"))
    return -(-size * 10 // _BYTES_PER_TEN_TOKENS.get(tokenizer, _BYTES_PER_TEN_TOKENS["o200k"]))
