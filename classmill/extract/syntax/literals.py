"""Find where string literals and comments begin and end, without tokenizing anything else."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PREFIX = re.compile(r"(?<![\w\x80-\U0010ffff])(?:[rR]?[bBfFtT]|[bBfFtT][rR]|[rRuU])\Z")
# No repeat may be possessive: before Python 3.11.5, `re` matches those wrongly. Each character can
# match in only one way here, so a failure still takes linear time.
_PLAIN_BODY = {
    "'": re.compile(r"[^'\\\n]*(?:\\.[^'\\\n]*)*'", re.S),
    '"': re.compile(r'[^"\\\n]*(?:\\.[^"\\\n]*)*"', re.S),
    "'''": re.compile(r"[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''", re.S),
    '"""': re.compile(r'[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""', re.S),
}
# Passes over code and plain one-line strings inside the regex engine, which is most of a file.
_UNREMARKABLE = re.compile(
    r"""[^'"\#]*
        (?: (?<![fFtT])(?<![fFtT][rR])
            (?: '(?!'')[^'\\\n]*(?:\\.[^'\\\n]*)*' | "(?!"")[^"\\\n]*(?:\\.[^"\\\n]*)*" )
            [^'"\#]*
        )*""",
    re.X,
)
_TEXT_STOP = re.compile(r"""[{}\\'"]""")
_FIELD_STOP = re.compile(r"""[][(){}'"#:]|!(?!=)""")


class UnterminatedError(SyntaxError):
    """The text ends inside a string or a bracket."""


class Field(NamedTuple):
    """A replacement field. `start` and `end` bound its expression, with any `=` after it."""

    start: int
    end: int
    conversion: str
    format_spec: "list[str | Field] | None"


class Literal(NamedTuple):
    """One string literal. `parts` is None unless it is an f-string or a t-string."""

    start: int
    end: int
    prefix: str
    parts: list[str | Field] | None


def read_literal(text: str, quote_at: int) -> Literal:
    """The literal whose opening quote is at that offset."""
    found = _PREFIX.search(text, max(quote_at - 2, 0), quote_at)
    prefix = found[0].lower() if found else ""
    quote = text[quote_at]
    if text.startswith(quote * 3, quote_at):
        quote *= 3
    start, body = quote_at - len(prefix), quote_at + len(quote)
    if "f" in prefix or "t" in prefix:
        parts, end = _read_parts(text, body, quote, "r" in prefix)
        return Literal(start, end, prefix, parts)
    closed = _PLAIN_BODY[quote].match(text, body)
    if closed is None:
        raise UnterminatedError
    return Literal(start, closed.end(), prefix, None)


def end_of_line(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


def remarkable_spans(text: str) -> Iterator[tuple[int, int, Literal | None]]:
    """Each comment (with None), f-string, t-string and string that may cover several lines."""
    offset, size = 0, len(text)
    while True:
        offset = _UNREMARKABLE.match(text, offset).end()  # type: ignore[union-attr]
        if offset == size:
            return
        if text[offset] == "#":
            end = end_of_line(text, offset)
            yield offset, end, None
        else:
            literal = read_literal(text, offset)
            end = literal.end
            yield literal.start, end, literal
        offset = end


def plain_stand_in(literal: str) -> str:
    """An ordinary string that ends on the same line and column as the literal does."""
    *above, last = literal.split("\n")
    if not above:
        return '"' + "x" * (len(last) - 2) + '"'
    return '"' + "x\\\n" * len(above) + "x" * (len(last) - 1) + '"'


def _read_parts(text: str, offset: int, closer: str, raw: bool) -> tuple[list[str | Field], int]:
    """Text and fields up to `closer`: the closing quote, or `}` for a format specification."""
    parts: list[str | Field] = []
    piece = offset
    while stop := _TEXT_STOP.search(text, offset):
        at, char = stop.start(), stop[0]
        offset = at + 1
        if text.startswith(closer, at):
            return [*parts, text[piece:at]], at + len(closer)
        if char == "\\":
            if not raw and text.startswith("N{", offset):
                offset = max(text.find("}", offset) + 1, offset)
            elif text[offset : offset + 1] not in "{}":
                offset += 1
        elif char in "{}" and closer != "}" and text.startswith(char, offset):
            parts.append(text[piece:offset])
            piece = offset = offset + 1
        elif char == "{":
            field, offset = _read_field(text, offset, raw)
            parts += [text[piece:at], field]
            piece = offset
    raise UnterminatedError


def _read_field(text: str, start: int, raw: bool) -> tuple[Field, int]:
    offset, depth, end, conversion = start, 0, -1, ""
    while stop := _FIELD_STOP.search(text, offset):
        at, char = stop.start(), stop[0]
        offset = at + 1
        if char in "'\"":
            offset = read_literal(text, at).end
        elif char == "#":
            offset = end_of_line(text, at)
        elif char in "([{":
            depth += 1
        elif depth:
            depth -= char in ")]}"
        elif char == "!":
            end, conversion = at, text[offset : offset + 1]
        elif char in ":}":
            format_spec = None
            if char == ":":
                format_spec, offset = _read_parts(text, offset, "}", raw)
            return Field(start, at if end < 0 else end, conversion, format_spec), offset
    raise UnterminatedError
