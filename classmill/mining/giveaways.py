"""Whether a description gives a class's code away."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"""\w*"[^"\n]*"|(?<!\w)'[^'\n]*'|\w+|[^\s\w`]""")
_WINDOW, _FEWEST_NAMES, _FEWEST_SIGNS = 9, 4, 2
_FEWEST_WORDS, _MOST_WORDS = 300, 1_200


def most_words(code: str) -> int:
    return min(max(_FEWEST_WORDS, len(code) // 6), _MOST_WORDS)


def _windows(text: str) -> Iterator[tuple[str, ...]]:
    tokens = [token.replace('"', "'") for token in _TOKEN.findall(text)]
    return zip(*(tokens[start:] for start in range(_WINDOW)), strict=False)


def _is_code(window: tuple[str, ...]) -> bool:
    """A list of values does not count as code, as values are what a description is for."""
    names, signs = sum(map(str.isidentifier, window)), sum(one in "([.=" for one in window)
    return names >= _FEWEST_NAMES and signs >= _FEWEST_SIGNS


def giveaway_in(description: str, code: str, shown: str) -> str | None:
    """Why the description is refused, if it is. `shown` is the prompt without it."""
    if not description:
        return "it is empty"
    if re.search(r"(?m)^\s*(?:```|~~~|(?:async )?def \w+\()", description):
        return "it holds a block of code"
    if (words := len(description.split())) > 1.5 * most_words(code):
        return f"it has {words} words"
    hidden = set(_windows(code)).difference(_windows(shown))
    quoted = (one for one in _windows(description) if one in hidden and _is_code(one))
    return next((f"it quotes the real class: {' '.join(one)}" for one in quoted), None)
