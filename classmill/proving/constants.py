"""The texts, numbers, field names and exceptions of a reference that its prompt does not show."""

import ast
import builtins
import codecs
import copy
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from classmill.extract.syntax.unparse import unparse
from classmill.harness.base import Edit
from classmill.problems.code import Function, nodes_in
from classmill.proving.editing import Editor
from classmill.proving.mutants import statements_in_methods
from classmill.rewriting.disguise import messages_in, unshown_fields
from classmill.rewriting.marks import MarkedCode

_NO_WORDS = re.compile(
    r"%(?:\(\w+\))?[-#+ 0-9.]*\w|\\\w|\{[^{}]*\}|\(\?\w*(?:<\w+>)?|\[\S*\w-\w\S*?\]"
)
_NUMBER = re.compile(r"(?<![\w.])(?:0[xob][\da-f_]+|\d[\d_]*(?:\.\d*)?(?:e[-+]?\d+)?)", re.I)
# The language's own vocabulary, which says nothing of this class.
_OF_PYTHON = re.compile(
    r"\s*|__\w+__|[rwax][bt]?\+?b?|strict|ignore|replace|surrogateescape|inf|-inf|nan|self"
)
_ROUND = frozenset([3, 4, 7, 8, 10, 12, 16, 24, 32, 60, 64, 100, 128, 180, 255, 256, 360, 0.5])
_ROUND |= {1000, 1024, 3600, 86400, 10**6, 10**9}
_EXCEPTIONS = frozenset(name for name in dir(builtins) if name.endswith("Error"))
_LONGEST_LABEL = 200


class Constant(NamedTuple):
    label: str  # a name, or a value as Python writes it
    words: tuple[str, ...]  # that an example must spell out to reveal it
    # It changes the constant everywhere, so one that only the class sees changes nothing.
    edit: Edit
    marks: frozenset[int]
    is_guessable: bool = False  # worth an example, but no hidden requirement without one


def _text_of(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def reveals(text: str, label: str) -> bool:
    """Whether the text states the constant with that label. A word counts in any case."""
    value: Any = label
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(label)
    if not isinstance(value, str | bytes):
        return value in _numbers_in(text)
    own = _text_of(value).strip()
    if not re.search(r"\w", own):
        return any(f"{quote}{_text_of(value)}{quote}" in text for quote in "'\"`")
    spellings = "|".join(map(re.escape, {own, repr(own)[1:-1]}))
    before = r"(?<![^\W_])" if own[0].isalnum() else ""
    if re.fullmatch(r"\w+[:=.(]", own):  # in `token: str` or `f(key=1)` that is only syntax
        before = r"(?<![\w\s(.*])"
    after = r"(?![^\W_])" if own[-1].isalnum() else ""
    pattern = f"{before}(?:{spellings}){after}"
    return bool(re.search(pattern, text, re.I if own.isalpha() and len(own) > 2 else 0))


def _numbers_in(text: str) -> set[Any]:
    found = set()
    for spelled in set(_NUMBER.findall(text)):
        with suppress(ValueError, SyntaxError):
            found.add(ast.literal_eval(spelled))
    return found


def _says_nothing(value: Any) -> bool:
    if not isinstance(value, str | bytes):
        return not isinstance(value, int | float) or value in (0, 1, 2)
    with suppress(LookupError, ValueError):
        return bool(_OF_PYTHON.fullmatch(_text_of(value)) or codecs.lookup(_text_of(value)))
    return False


def _changed(value: Any) -> Any:
    if isinstance(value, str | bytes):
        mark: Any = "~" if isinstance(value, str) else b"~"
        return mark + value[1:] + mark
    return value + 1 if value + 1 != value else value * 2


def _sites(node: ast.AST, messages: Collection[ast.AST]) -> Iterator[ast.expr]:
    """A statement's literals. An f-string is one, as places in it are wrong before Python 3.12."""
    for child in ast.iter_child_nodes(node):
        is_hint = any(child is getattr(node, name, None) for name in ("annotation", "returns"))
        if not (is_hint or child in messages or isinstance(child, ast.stmt)):
            if isinstance(child, ast.Constant | ast.JoinedStr):
                yield child
            else:
                yield from _sites(child, messages)


def _with_value(site: ast.expr, value: Any) -> str:
    site = copy.deepcopy(site)
    for node in nodes_in(site, ast.Constant):
        node.value = _changed(value) if repr(node.value) == repr(value) else node.value
    return f"({unparse(site)})"


def _class_raised_by(statement: ast.stmt) -> ast.Name | None:
    """Only one of Python's own, as the prompt's imports show the others."""
    raised = statement.exc if isinstance(statement, ast.Raise) else None
    named = raised.func if isinstance(raised, ast.Call) else raised
    return named if isinstance(named, ast.Name) and named.id in _EXCEPTIONS else None


def constants_of(marked: MarkedCode, methods: Collection[Function], shown: str) -> list[Constant]:
    """The constants in these methods of the marked code that the prompt, `shown`, lacks."""
    editor, tree = Editor(marked.code), ast.Module(list(methods), [])
    messages, values = set(messages_in(tree)), dict[str, Any]()
    fields = {name for name in unshown_fields(tree, shown) if not name.startswith("_")}
    edits: dict[str, set[Edit]] = defaultdict(set)
    marks: dict[str, set[int]] = defaultdict(set)
    exceptions: set[str] = set()
    for statement in statements_in_methods(tree):
        mark = marked.marks[statement.lineno, statement.col_offset]
        for site in _sites(statement, messages):
            for value in (node.value for node in nodes_in(site, ast.Constant)):
                if not _says_nothing(value):
                    values[label := repr(value)] = value
                    edits[label].add(editor.replace(site, _with_value(site, value)))
                    marks[label].add(mark)
        if raised := _class_raised_by(statement):
            exceptions.add(raised.id)
            edits[raised.id].add(editor.replace(raised, "Exception"))
            marks[raised.id].add(mark)
        for name in fields.intersection(one.attr for one in nodes_in(statement, ast.Attribute)):
            marks[name].add(mark)
    found = [_constant(v, editor.together(edits[k]), marks[k]) for k, v in values.items()]
    for name in sorted(exceptions):
        edit = editor.together(edits[name])
        found.append(Constant(name, (name,), edit, frozenset(marks[name]), is_guessable=True))
    for name in sorted(fields):
        renamed = re.sub(rf"""(?<=[.'"]){name}\b""", f"{name}_renamed", marked.code)
        edit = Edit(0, len(marked.code), renamed)
        found.append(Constant(name, (name,), edit, frozenset(marks[name])))
    return [one for one in found if not reveals(shown, one.label)]


def _constant(value: Any, edit: Edit, marks: set[int]) -> Constant:
    words, is_guessable = (), value in _ROUND
    if isinstance(value, str | bytes):
        value = value[:_LONGEST_LABEL]
        words = tuple(re.findall(r"[^\W\d_]{3,}", _NO_WORDS.sub(" ", _text_of(value))))
        is_guessable = len(value.strip()) <= 1 and not value.isalnum()
    return Constant(repr(value), words, edit, frozenset(marks), is_guessable)
