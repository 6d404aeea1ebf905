"""Markdown in which mined names stay text."""

import re
from collections.abc import Iterable


def as_code(value: object) -> str:
    """In a code span, names and messages cannot become links, images or HTML."""
    return "`" + re.sub(r"[`|\s]+", " ", str(value)).strip() + "`"


def markdown_table(headings: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def fenced(text: str, language: str = "python") -> str:
    """Mined text may hold a fence of its own, so ours is longer than any."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
