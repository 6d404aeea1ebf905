"""The licence that one text states: a source file's comments, or a licence file."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from classmill.core.textfiles import text_of
from classmill.extract.licenses import FAMILIES, UNKNOWN, notices, texts
from classmill.extract.licenses.expressions import all_of
from classmill.extract.licenses.names import is_copyleft, with_gnu_versions

_MOST_CHARACTERS, _SHORTEST_TEXT, _GNU_NOTICE = 50_000, 200, 1_500
_SIGNS = ("licen", "gpl", "cc by", "cc-by", "creative", "copyleft", "public domain")
_SIGNS_IN_A_HEADER = (
    *_SIGNS,
    *("permi", "distribut", "propriet", "commercial", "prohibit", "under", "may not", "must not"),
    *("confiden", "mpl-", "epl-", "osl-", "eupl", "cddl"),
)
_VARIABLE = re.compile(r"__(licen[sc]e|copyright)__", re.I)
_COMMENTS = re.compile(r"(?:^[ \t]*#.*\n)+|^[^\"'#\n]+(#.*)", re.M)
_BORROWED = re.compile(
    r"\b(?:(?:adapted|borrowed|copied|taken|derived|ported|vendored) from|based on|portions? of"
    r" (?!the software)|parts of|inspired by|originally)",
    re.I,
)


class Stated(NamedTuple):
    """What a source file says."""

    whole: frozenset[str] = frozenset()
    parts: frozenset[str] = frozenset()  # which add to the licence of the rest

    def within(self, around: str | None) -> str | None:
        """The file's licence, given that of its folder."""
        if not (self.whole or self.parts):
            return around
        found = {*(self.whole or [around or UNKNOWN]), *self.parts}
        for family in found.intersection(FAMILIES):
            found.remove(family)
            if not any(family in name for name in found):
                found.add(around if around and family in around else UNKNOWN)
        return all_of(found)


@lru_cache(maxsize=256)
def stated_in(text: str, is_legal: bool, is_comment: bool = False) -> frozenset[str]:
    known = texts.licenses_in(text) if len(text) > _SHORTEST_TEXT else ()
    tags, found = notices.tagged(text), set[str]()
    for sentence in notices.sentences_of(text):
        own = notices.noticed(sentence, is_legal, is_comment)
        if own and not (known and texts.is_part_of(sentence, known)):
            found |= own
    if not (known or tags or found) and notices.is_public_domain(text):
        found.add(UNKNOWN)
    if any("GPL-" in name or "MPL-" in name for name in known):
        found -= {UNKNOWN, "GPL", "LGPL"}  # their closing advice varies, and names their kin
    if any("GPL-" in name for name in known):
        # The templates for "only" and "or later" are nearly one, so the notice decides.
        first = (one for one in notices.sentences_of(text[:_GNU_NOTICE]) if " under " in one)
        named = (name for one in first for name in notices.noticed(one, is_legal=True))
        if gnu := {name for name in named if "GPL-" in name}:
            known = (*gnu, *(name for name in known if "GPL-" not in name))
    found = with_gnu_versions({*known, *tags, *found})
    return frozenset(
        name for name in found if name not in FAMILIES or sum(name in one for one in found) == 1
    )


def _uncommented(text: str) -> str:
    return re.sub(r"(?m)^[#>* \t]+|\*\*", "", text)


def license_of_source(tree: ast.Module, header: str, text: str) -> Stated:
    """What a source file says of its licence. `header` is the text above its first statement."""
    whole, parts = set[str](), set[str]()
    lines = header[:_MOST_CHARACTERS].split("\n")
    # The comments alone are the same in many files, and so are matched once.
    comments = "\n".join(line for line in lines if line.startswith("#"))
    rest = "\n".join(line for line in lines if not line.startswith("#")).replace('"""', "\n\n")
    for block in (comments, rest):
        if any(sign in block.lower() for sign in _SIGNS_IN_A_HEADER):
            found = stated_in(_uncommented(block), notices.is_legal(block), block is comments)
            is_borrowed = _BORROWED.search(block) and not notices.tagged(block)
            (parts if is_borrowed else whole).update(found)
    body = text[len(header) :].lower()
    if any(sign in body for sign in _SIGNS):
        for name, value in _variables(tree):
            is_a_name = name.lower() != "copyright" and len(value) < _SHORTEST_TEXT
            if is_a_name:
                whole |= with_gnu_versions(notices.declared(value))
            else:
                whole |= stated_in(value, is_legal=True)
        for block, is_comment in _asides(tree, text[len(header) :]):
            if any(sign in block.lower() for sign in _SIGNS):
                is_legal = notices.is_legal(block)
                is_credit = (
                    is_comment and bool(_BORROWED.search(block)) and is_copyleft(block.lower())
                )
                parts |= stated_in(_uncommented(block[:_MOST_CHARACTERS]), is_legal, is_credit)
    return Stated(frozenset(whole), frozenset(parts))


def tagged_license(data: bytes) -> Stated:
    """Of a file that cannot be parsed, only its SPDX tags are read."""
    return Stated(frozenset(notices.tagged(data[:_GNU_NOTICE].decode("latin-1"))))


def _variables(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """The name of each `__license__` or `__copyright__`, and the texts in its value."""
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                names, values = getattr(target, "elts", None), getattr(node.value, "elts", ())
                for name, value in (
                    zip(names, values, strict=False) if names else [(target, node.value)]
                ):
                    found = _VARIABLE.fullmatch(getattr(name, "id", ""))
                    if found and not isinstance(value, ast.Call | ast.Subscript):
                        parts = (one for one in ast.walk(value) if isinstance(one, ast.Constant))
                        yield found[1], " ".join(str(one.value or "") for one in parts)


def _asides(tree: ast.Module, body: str) -> Iterator[tuple[str, bool]]:
    """The comments and docstrings below the header, and whether each is a comment."""
    yield from ((block, True) for block in (one[1] or one[0] for one in _COMMENTS.finditer(body)))
    first = next((n for n, node in enumerate(tree.body) if not isinstance(node, ast.Expr)), 0)
    pending: list[ast.stmt] = tree.body[first:]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            yield str(node.value.value), False
        pending += getattr(node, "body", ())


def license_of_file(data: bytes) -> str | None:
    """The terms that a licence file states, if any. A family, such as BSD, is left open."""
    text = text_of(data) or data.decode("latin-1")  # its words are ASCII, whatever else it holds
    return all_of(stated_in(_uncommented(text.replace("\r\n", "\n")), is_legal=True))
