"""Statements as tokens, less annotations, docstrings, comments, layout and local names.

It needs no parser, so it reads any Python, and only the functions that a revision has changed.
Stores keep hashes of these tokens. A change here would make old code look new, so a test pins them.
"""

import keyword
import re
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

# A statement is one text, with a space before each token. These marks stand in it for a while.
_OPEN, _CLOSE, _COLON, _COMMA, _QUOTED = "\1", "\2", "\3", "\4", "\5"
_MARKS = {"(": _OPEN, "{": _OPEN, "[": f" [{_OPEN}", ":": _COLON, ",": _COMMA, ";": "\n\f"}
_MARKS |= dict.fromkeys(")]}", _CLOSE) | {"async": "", "await": "", "await(": _OPEN}
_STRING = "|".join(
    rf"{q}(?:{q}{q}[^{q}\\]*(?:(?:\\.|{q}(?!{q}{q}))[^{q}\\]*)*{q}{q}|[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*){q}"
    for q in "\"'"
)
_TOKEN = re.compile(
    rf""" ?(\n[ \t]*|[(),]|(?:self\.|cls\.|def |class |\.)?\w+(?![\w'"])(?: *\()?|#[^\n]*|\\\n"""
    rf"|\w*(?:{_STRING})|[-+*/%&|^<>=!:]=|\S)",
    re.S,
)
_DEFINITION = re.compile(r"\n(?=[ \t]*(?:def|class|async def) )")
_START = re.compile(r"([ \t]*)(?:class +(\w+))?")
_CAST = re.compile(rf"(?: _)? cast\({_OPEN}")
_FIELD = re.compile(r"\{[^{}]*\}")
_UNSEEN = re.compile(r"[\0-\x20\\\"']")
_VARIABLES = re.compile(" _(?: _)+")
_ANNOTATED = re.compile(rf" [_.]\w*(?: \.\w+)*{_COLON}")
_HEADERS = frozenset("if elif else for while try except finally with def class".split())
_NO_CODE = frozenset("import from global nonlocal pass @".split())
_BEFORE_A_BINDING = ("\n", ",", "*", "def ", "for", "as")
_BUILTINS = frozenset(
    "bool bytes dict float frozenset int list object set str super tuple type".split()
)
_LONG_STATEMENT, _ONE_ITEM_IN, _MOST_REMEMBERED = 30, 4, 50_000
_WITHOUT_MARKS = str.maketrans("", "", _OPEN + _CLOSE + _COLON + _COMMA + _QUOTED + "\f")

Definition = tuple[str, str]  # the name of the outermost class that it is part of, and its text


class Block(NamedTuple):
    """Statements that follow each other in one definition."""

    name: str  # of that definition, if its first line is known
    statements: list[str]


class _Spellings(dict[str, str]):
    """What each token of the source becomes."""

    def __init__(self, keeps_names: bool) -> None:
        self._keeps_names = keeps_names

    def __missing__(self, raw: str) -> str:
        if raw[0] == "#":
            return ""
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        self[raw] = spelled = _MARKS[raw] if raw in _MARKS else self._spelled(raw)
        return spelled

    def _spelled(self, raw: str) -> str:
        if raw[0] in "\n\\" or raw < " ":
            return raw.replace(" ", "\t") if raw[0] == "\n" else ""
        if raw[-1] in "\"'" and len(raw) > 1:
            prefix, _, text = raw.partition(raw[-1])
            text = _FIELD.sub("{}", text) if "f" in prefix.lower() else text
            return f" '{_UNSEEN.sub('', text)}{_QUOTED}"
        name, opens = raw.rstrip("( "), _OPEN * raw.endswith("(")
        if name in _MARKS:
            return opens
        if (
            keyword.iskeyword(name)
            or " " in name
            or not name.strip(".").replace(".", "_").isidentifier()
        ):
            return f" {name.lower().replace('_', '') if name[0].isdigit() else name}{opens}"
        last = name.rpartition(".")[2].lstrip("_")
        if opens:
            return f" {last}({opens}"
        return f" .{last}" if raw[0] == "." or self._keeps_names else " _"


# The names in a class's own body are no local ones.
_IN_FUNCTIONS, _IN_CLASSES = _Spellings(keeps_names=False), _Spellings(keeps_names=True)


def definitions_in(text: str) -> Iterator[Definition]:
    owner, outer = "", 0
    for part in cut_before(_DEFINITION, text):
        start = _START.match(part)
        indent, name = start.groups() if start else ("", None)
        if not owner or len(indent) <= outer:
            owner, outer = name or "", len(indent)
        yield owner, part


def cut_before(line_start: re.Pattern[str], text: str) -> Iterator[str]:
    """The text in parts, cut before each such line that is not inside a docstring."""
    parts, doubles, singles = [], 0, 0
    for part in line_start.split(text):
        parts.append(part)
        doubles, singles = doubles + part.count('"""'), singles + part.count("'''")
        if not (doubles % 2 or singles % 2):
            yield "\n".join(parts)
            parts = []
    if parts:
        yield "\n".join(parts)


def blocks_of(definition: str) -> list[Block]:
    """A definition's statements. `self.x` reads as a variable, so a method equals a function."""
    blocks, outer = [Block("", [])], -1
    for indent, first, text in _statements(_spelled(definition)):
        if first in ("def", "class"):
            name = text.translate(_WITHOUT_MARKS).split()[1:2] or [""]
            blocks.append(Block(name[0] if name[0][:2] == "__" else name[0].lstrip("_"), []))
            if first == "class":  # so that one with no other code is still known by its name
                blocks.insert(-1, Block(blocks[-1].name, [" class"]))
            outer = indent
        elif first not in _NO_CODE and (parts := _parts_of(text)):
            if indent <= outer:
                blocks.append(Block("", []))
                outer = indent - 1
            blocks[-1].statements.extend(parts)
    return [block for block in blocks if block.statements]


def _spelled(definition: str) -> str:
    tokens = _TOKEN.findall(f"\n{definition}")
    if definition.lstrip().startswith("class "):
        return "".join(map(_IN_CLASSES.__getitem__, tokens))
    return "".join(map(_IN_FUNCTIONS.__getitem__, _with_local_calls(tokens)))


def _with_local_calls(tokens: list[str]) -> list[str]:
    """The tokens, with each call of a parameter or a variable made nameless."""
    present = set(tokens)
    if not (both := {name for name in present if f"{name}(" in present} - _BUILTINS):
        return tokens
    bound = {
        f"{name}("
        for before, name in pairwise(tokens)
        if name in both and not name[0].isupper() and before.startswith(_BEFORE_A_BINDING)
    }
    return [new for one in tokens for new in (("_", "(") if one in bound else (one,))]


def _statements(spelled: str) -> Iterator[tuple[int, str, str]]:
    """The indent, the first token and the text of each statement."""
    depth, indent, parts = 0, 0, list[str]()
    for line in spelled.split("\n"):
        if not (text := line.lstrip("\t")):
            continue
        if not parts and text[0] != "\f":
            indent = len(line) - len(text)
        depth += text.count(_OPEN) - text.count(_CLOSE)
        parts.append(text)
        if depth > 0:
            continue
        text, depth, parts = "".join(parts).lstrip("\f"), 0, []
        text = _without_casts(text) if " cast(" in text else text
        while True:
            first = text.lstrip(_OPEN)[1:].partition(" ")[0].rstrip("\1\2\3\4")
            if first not in _HEADERS or text[-1] == _COLON:
                break
            if not (end := _outside_brackets(text, _COLON) + 1):
                break
            yield indent, first, text[:end]
            indent, text = indent + 1, text[end:]
        if _COLON in text and (found := _ANNOTATED.match(text)) and first not in _HEADERS:
            value = _outside_brackets(text, " =")
            text = found[0] + (text[value:] if value >= 0 else "")
        yield indent, first, text


def _without_casts(text: str) -> str:
    """The text without `cast` and its first argument, which is an annotation."""
    while found := _CAST.search(text):
        rest = text[found.end() :]
        text = text[: found.start()] + _OPEN + rest[_outside_brackets(rest, _COMMA) + 1 :]
    return text


def _outside_brackets(text: str, wanted: str) -> int:
    """Where `wanted` first stands outside all brackets, or -1."""
    place = text.find(wanted)
    while place >= 0 and text.count(_OPEN, 0, place) > text.count(_CLOSE, 0, place):
        place = text.find(wanted, place + 1)
    return place


def _plain(text: str) -> str:
    text = text.replace(f"{_QUOTED} '", "").translate(_WITHOUT_MARKS)
    return _VARIABLES.sub(" _", text) if " _ _" in text else text


def _parts_of(statement: str) -> list[str]:
    """The statement, cut if long. Items pick the cuts, so a table's new row changes one part."""
    text = _plain(statement)
    if (size := text.count(" ")) <= _LONG_STATEMENT:
        return [] if not size or text == " . . ." or (size == 1 and text[1] == "'") else [text]
    parts = [""]
    for item in map(_plain, statement.split(_COMMA)):
        parts[-1] += item
        if key_of(item) % _ONE_ITEM_IN == 1:
            parts.append("")
    return list(filter(None, parts))


def key_of(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
