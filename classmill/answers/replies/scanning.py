"""Find the Python in a text that has prose in it too."""

import re
from collections.abc import Iterator

from classmill.problems.code import tree_of

# Each try parses the text again, so these bound the time that one reply can take.
_MOST_TRIES, _MOST_STATEMENTS, _MOST_VERSIONS = 32, 200, 3
_CONTINUES = (" ", "\t", "#", ")", "]", "}")
_GOES_ON = re.compile(r"(else|elif|except|finally)\b.*:")
_PROSE = re.compile(r"\s*(?:(?:[-*\u2022]|\d+[.)]) +\S.*|[A-Z][a-z]*:?(?: [^\s=]+){2,}|)\s*")


def modules_in(piece: str, definition: re.Pattern[str]) -> Iterator[str]:
    """For each definition of the class in the text, it and as much around it as is Python."""
    if tree_of(piece):
        yield piece
        return
    starts = [piece.count("\n", 0, found.start()) for found in definition.finditer(piece)]
    lines = piece.split("\n")
    for number in range(max(len(starts) - _MOST_VERSIONS, 0), len(starts)):
        start, end = starts[number], [*starts, len(lines)][number + 1]
        indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
        own = [line.removeprefix(indent) for line in lines[:end]]
        while start and own[start - 1].startswith("@"):
            start -= 1
        before = [code for code in _statements(own[:start]) if not definition.search(code)]
        first, *after = _statements(own[start:])
        # A class that does not parse is returned whole. Cutting it short would hide the mistake.
        yield "".join([*before, first, *after]) if first else "\n".join(own[start:])


def python_in(text: str) -> str:
    return text if tree_of(text) else "".join(_statements(text.split("\n")))


def _statements(lines: list[str]) -> Iterator[str]:
    """Each top-level statement, or the empty text for what is not one."""
    starts = [n for n, line in enumerate(lines) if line and not line.startswith(_CONTINUES)]
    is_at_the_class = bool(lines) and lines[0].startswith(("class", "@"))
    starts = starts[: _MOST_STATEMENTS + 1] if is_at_the_class else starts[-_MOST_STATEMENTS:]
    bounds, position = [*starts, len(lines)], 0
    while position < len(starts):
        for end in range(position + 1, min(position + 1 + _MOST_TRIES, len(bounds))):
            goes_on = end < len(starts) and _GOES_ON.match(lines[bounds[end]])
            if not goes_on and (code := _parsed(lines[bounds[position] : bounds[end]])):
                yield code
                position = end
                break
        else:
            yield ""
            position += 1


def _parsed(lines: list[str]) -> str | None:
    """The lines if they are Python, if need be without the indented prose at their end."""
    ends, end = [len(lines)], len(lines)
    while end > 1 and len(lines[end - 1]) < 1_000 and _PROSE.fullmatch(lines[end - 1]):
        end -= 1
        if not lines[end].strip():
            ends[1:] = [end]
    codes = ("\n".join(lines[:end]).rstrip() + "\n" for end in ends)
    return next(filter(tree_of, codes), None)
