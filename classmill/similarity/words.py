"""BLEU and ROUGE-L, as OpenClassGen computes them."""

import math
import re
from collections import Counter
from functools import lru_cache

from rapidfuzz.distance import LCSseq

_ORDERS = (1, 2, 3)
# The "13a" tokenizer of machine translation, in its order.
_REPLACED = (
    *(("<skipped>", ""), ("-\n", ""), ("\n", " ")),
    *(("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">")),
)
_SPACED = {ord(mark): f" {mark} " for mark in '!"#$%&()*+/:;<=>?@[\\]^_`{|}~'}
_SET_OFF = (
    (re.compile(r"([^0-9])([.,])"), r"\1 \2 "),
    (re.compile(r"([.,])([^0-9])"), r" \1 \2"),
    (re.compile(r"([0-9])(-)"), r"\1 \2 "),
)


@lru_cache(maxsize=8)
def _grams(text: str) -> list[Counter[tuple[str, ...]]]:
    for old, new in _REPLACED:
        text = text.replace(old, new)
    text = f" {text} ".translate(_SPACED)
    for pattern, replacement in _SET_OFF:
        text = pattern.sub(replacement, text)
    tokens = text.split()
    return [Counter(zip(*(tokens[i:] for i in range(n)), strict=False)) for n in _ORDERS]


def bleu(reference: str, candidate: str) -> float:
    """BLEU-3, with one added to the counts of every order."""
    wanted, given = _grams(reference), _grams(candidate)
    if not wanted[0] or not given[0]:
        return 0.0
    pairs = zip(wanted, given, strict=True)
    precision = math.prod(((one & other).total() + 1) / (other.total() + 1) for one, other in pairs)
    brevity = math.exp(min(0, 1 - wanted[0].total() / given[0].total()))
    return math.cbrt(precision) * brevity


def rouge_l(reference: str, candidate: str) -> float:
    numbers: dict[str, int] = {}
    wanted, given = (
        [numbers.setdefault(word, len(numbers)) for word in re.findall("[a-z0-9]+", text.lower())]
        for text in (reference, candidate)
    )
    if not wanted or not given:
        return 0.0
    return 2 * LCSseq.similarity(wanted, given) / (len(wanted) + len(given))
