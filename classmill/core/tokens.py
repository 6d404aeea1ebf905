"""How many tokens a text is likely to take."""


def estimate_tokens(text: str) -> int:
    """Endpoints do not share their tokenizers. Code has close to four characters to a token."""
    return (len(text) + 3) // 4
