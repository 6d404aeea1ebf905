"""Split a reply into its fenced blocks and the text between them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from classmill.answers.replies.marks import without_thinking, without_tokens
from classmill.core.textfiles import with_plain_lines
from classmill.extract.syntax.literals import UnterminatedError
from classmill.extract.text import SourceText, indent_of
from classmill.problems.code import tree_of

# Each try parses the text again, so these bound the time that one reply can take.
_MOST_TRIES, _MOST_PARTS = 32, 96
_OPENING = re.compile(
    r"(?:^|(?<=[\s:>]))(?:(`{3,}|~{3,})(?:[\w+#.-]*[^`\n]{0,60})|\[PYTHON\]|<code>)\s*$"
)
_INLINE_OPENING = re.compile(
    r"(```(?:python3?|py)?|\[PYTHON\]|<code>) *(?=(?:class|import|from|def) )", re.I
)
_CLOSING = re.compile(r"(`{3,}|~{3,}|\[/PYTHON\]|</code>)(?:</\w+>|<\|.{0,20}\|>){0,3}\s*$")
_NEVER_OPENED = re.compile(r"(?<=[^`\s\"'])```(?: [A-Z].*)?$|(?<=[\"'])```$", re.M)


def parts_of(reply: str) -> list[str]:
    """Unfenced text and fenced blocks in turn. Any of them may be empty."""
    # A base model's first token begins with a space.
    text = re.sub(r"\A (?=\S)", "", with_plain_lines(reply))
    parts = _split(_INLINE_OPENING.sub("\\1\n", text).split("\n"))
    return [*parts[:-_MOST_PARTS], *map(_cleaned, parts[-_MOST_PARTS:])]


def _cleaned(part: str) -> str:
    """Without control tokens and stray fences, unless it is Python as it is."""
    plain = _NEVER_OPENED.sub("", without_tokens(part))
    return part if plain == part or tree_of(part) else plain


def json_objects(reply: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a reply, in order."""
    text, decoder, position = without_thinking(reply), json.JSONDecoder(), 0
    for _ in range(_MOST_TRIES * 8):
        if (start := text.find("{", position)) < 0:
            return
        try:
            found, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
        else:
            yield found


def begin_in_strings(lines: list[str]) -> list[bool]:
    """For each line. Where a string never ends, the lines are no code, and none does."""
    try:
        return list(map(bool, SourceText("\n".join(lines)).in_string[1:]))
    except UnterminatedError:
        return [False] * len(lines)


def _dedented(lines: list[str], fence: str) -> str:
    """Takes off the first line's indent. A line with less is inside a string, and stays.

    An indented class has been moved with its strings. Methods stand as they do in their class, so
    their strings lose only the indent of the `fence`.
    """
    indent = indent_of(next((line for line in lines if line.strip()), ""))
    margin, cuts = indent[: len(indent_of(fence))], [indent] * len(lines)
    if margin != indent:
        in_string = begin_in_strings(lines)
        code = (line for line, is_text in zip(lines, in_string, strict=True) if not is_text)
        if not any(line.startswith(f"{indent}class ") for line in code):
            cuts = [margin if is_text else indent for is_text in in_string]
    return "\n".join(map(str.removeprefix, lines, cuts)).rstrip() + "\n"


def _split(lines: list[str]) -> list[str]:
    parts: list[str] = []
    start, position, is_in_string = 0, 0, False
    while position < len(lines):
        line, position = lines[position], position + 1
        is_comment = line[:1].isspace() and "#" in line
        if not (is_in_string or is_comment) and _OPENING.search(line[-200:]):
            parts.append("\n".join(lines[start : position - 1]))
            block, position = _block_from(lines, position, len(parts) < _MOST_PARTS)
            parts.append(block)
            start = position
        elif line.startswith((" ", "\t")) or is_in_string:
            is_in_string ^= _has_open_string(line)
    return [*parts, "\n".join(lines[start:])]


def _has_open_string(code: str) -> bool:
    return bool(code.count('"""') % 2 or code.count("'''") % 2)


def _block_from(lines: list[str], start: int, may_extend: bool) -> tuple[str, int]:
    """A fence inside a docstring looks like the end, so a later end that parses is preferred."""
    first = None
    for tries, (end, last) in enumerate(_ends(lines, start)):
        block = _dedented([*lines[start:end], last], lines[start - 1])
        first = first or (block, end + 1)
        if not may_extend or tries == _MOST_TRIES or not (tries or _has_open_string(block)):
            break
        if tree_of(block):
            return block, end + 1
    assert first is not None
    return first


def _ends(lines: list[str], start: int) -> Iterator[tuple[int, str]]:
    """Each line that may end the block, with any code that comes before the mark."""
    for number in range(start, len(lines)):
        line = lines[number]
        if found := _CLOSING.search(line, max(len(line) - 100, 0)):
            before = line[: found.start()]
            if not before.lstrip().startswith("#") and "#" not in before[-80:]:
                yield number, before
    yield len(lines), ""
