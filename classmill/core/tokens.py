"""How many tokens a text is likely to take."""

import math


def estimate_tokens(text: str) -> int:
    """One token for four characters, as is usual in code. Endpoints keep their tokenizers."""
    return math.ceil(len(text) / 4)
