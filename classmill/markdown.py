"""Markdown in which mined names stay text."""

import re
from collections.abc import Iterable


def as_code(value: object) -> str:
    """In a code span, names and messages cannot become links, images or HTML."""
    return "`" + re.sub(r"[`|\s]+", " ", str(value)).strip() + "`"


def markdown_table(headings: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
