"""Find the class in a model's reply. Whole statements are chosen, and none is ever changed."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from classmill.core.textfiles import with_plain_lines
from classmill.problems.code import find_class, is_empty, methods_of, tree_of
from classmill.replies.statements import with_helpers, without_demonstration

# Each try parses the text again, so these bound the time that one reply can take.
_MOST_TRIES = 32
_MOST_CANDIDATES = 12
_THINKING = re.compile(r"</(?:think|thinking|reasoning)>")
_OPENING = re.compile(
    r"(?:^|(?<=[\s:>]))(?:(`{3,}|~{3,})(?:[\w+#.-]*[^`\n]{0,60})|\[PYTHON\]|<code>)\s*$"
)
_INLINE_OPENING = re.compile(
    r"(```(?:python3?|py)?|\[PYTHON\]|<code>) *(?=(?:class|import|from|def) )", re.I
)
_CLOSING = re.compile(r"(`{3,}|~{3,}|\[/PYTHON\]|</code>)(?:</\w+>|<\|.{0,20}\|>){0,3}\s*$")
_END_OF_TEXT = re.compile(r"(?:</s>|<\|[^|\n]{1,20}\|>)\s*$")
_CONTINUES = (" ", "\t", "#", ")", "]", "}")


def find_code(reply: str, class_name: str, methods: Collection[str], used: Collection[str]) -> str:
    """`methods` are those to write, and `used` the names that the tests use."""
    reply = with_plain_lines(reply)
    if find_class(reply, class_name):
        return without_demonstration(reply, class_name, used)
    definition = re.compile(rf"^[ \t]*class[ \t]+{re.escape(class_name)}[ \t]*[(:\[]", re.M)
    parts = parts_of(_unwrapped(after_thinking(reply, class_name), definition))
    blocks, pieces = parts[1::2], list(filter(definition.search, parts))
    candidates = [
        code for piece in pieces[-_MOST_CANDIDATES:] for code in _modules(piece, definition)
    ]
    if not candidates:
        return max(blocks, key=len, default=reply)

    def written(code: str) -> int:
        if node := find_class(code, class_name):
            return sum(name in methods and not is_empty(f) for name, f in methods_of(node).items())
        return len(set(re.findall(r"\bdef +(\w+)", code)).intersection(methods))

    # The last of the most complete: a final version beats a draft, and both beat an echoed prompt.
    best = max(reversed(candidates), key=written)
    others = [block for block in blocks[-_MOST_CANDIDATES:] if not definition.search(block)]
    return with_helpers(without_demonstration(best, class_name, used), others, class_name, used)


def after_thinking(reply: str, wanted: str) -> str:
    """If `wanted` is not there, the mark may be part of the answer, which is then left whole."""
    rest = _THINKING.split(reply)[-1]
    return rest if wanted in rest else reply


def parts_of(reply: str) -> list[str]:
    """Unfenced text and fenced blocks in turn. Any of them may be empty."""
    text = _END_OF_TEXT.sub("", with_plain_lines(reply))
    return _split(_INLINE_OPENING.sub("\\1\n", text).split("\n"))


def json_objects(reply: str) -> Iterator[dict[str, Any]]:
    """The outermost ones, in order."""
    text, decoder, position = after_thinking(reply, "{"), json.JSONDecoder(), 0
    for _ in range(_MOST_TRIES * 8):
        if (start := text.find("{", position)) < 0:
            return
        try:
            found, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            position = start + 1
        else:
            yield found


def _unwrapped(text: str, definition: re.Pattern[str]) -> str:
    """Some models answer with a JSON object."""
    if not definition.search(text) and (start := text.find("{")) >= 0:
        with suppress(ValueError, RecursionError):
            values = json.loads(text[start : text.rfind("}") + 1]).values()
            return "\n".join(value for value in values if isinstance(value, str))
    return text


def _dedented(lines: list[str]) -> str:
    """By the first line's indent. A line with less is inside a string, and stays."""
    first = next((line for line in lines if line.strip()), "")
    indent = first[: len(first) - len(first.lstrip())]
    return "\n".join(line.removeprefix(indent) for line in lines).rstrip() + "\n"


def _split(lines: list[str]) -> list[str]:
    parts: list[str] = []
    start, position, is_in_string = 0, 0, False
    while position < len(lines):
        line, position = lines[position], position + 1
        if not is_in_string and _OPENING.search(line[-200:]):
            parts.append("\n".join(lines[start : position - 1]))
            block, position = _block_from(lines, position, len(parts) < _MOST_CANDIDATES * 8)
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
        block = _dedented([*lines[start:end], last])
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


def _modules(piece: str, definition: re.Pattern[str]) -> Iterator[str]:
    """For each definition of the class in the text, it and as much around it as is Python."""
    starts = [piece.count("\n", 0, found.start()) for found in definition.finditer(piece)]
    if len(starts) == 1 and tree_of(piece):
        yield piece
        return
    lines = piece.split("\n")
    for number in range(max(len(starts) - 3, 0), len(starts)):
        start, end = starts[number], [*starts, len(lines)][number + 1]
        indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
        own = [line.removeprefix(indent) for line in lines[:end]]
        while start and own[start - 1].startswith("@"):
            start -= 1
        before = [code for code in _statements(own[:start]) if code and not definition.search(code)]
        first, *after = _statements(own[start:])
        # A class that does not parse is returned whole. Cutting it short would hide the mistake.
        yield "".join([*before, first, *filter(None, after)]) if first else "\n".join(own[start:])


def _statements(lines: list[str]) -> Iterator[str]:
    """Each top-level statement, or the empty text for what is not one."""
    starts = [n for n, line in enumerate(lines) if line and not line.startswith(_CONTINUES)]
    starts = (
        starts[:200] if len(starts) > 200 and lines[0].startswith(("class", "@")) else starts[-200:]
    )
    bounds, position = [*starts, len(lines)], 0
    while position < len(starts):
        tries = range(position + 1, min(position + 1 + _MOST_TRIES, len(bounds)))
        for end in tries:
            code = "\n".join(lines[bounds[position] : bounds[end]]).rstrip() + "\n"
            goes_on = end < len(starts) and re.match(
                r"(else|elif|except|finally)\b.*:", lines[bounds[end]]
            )
            if not goes_on and tree_of(code):
                # "Done" and "Note: this" parse too.
                is_prose = re.fullmatch(r"[\w.]+(?:: *[\w. ]+)?\s*|[-*\d][^\n]*\s*", code)
                yield "" if is_prose else code
                position = end
                break
        else:
            yield ""
            position += 1
