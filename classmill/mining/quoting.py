"""Quote a problem's tests: their text, with the helpers that they use, and their titles."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from classmill.extract.syntax.unparse import unparse
from classmill.extract.text import SourceText
from classmill.mining.candidate import text_if_readable
from classmill.problems.code import Function, header_of, nodes_in, tree_of
from classmill.problems.inside.places import module_level
from classmill.problems.names import supplied

DEFINING = Function | ast.ClassDef | ast.Assign | ast.AnnAssign
_SET_UP = ("setUp", "setUpClass", "setup_method", "setup_class", "asyncSetUp")
_LONGEST_HELPER, _LONGEST_TITLE = 600, 800
_PHRASE = re.compile(r"[a-z0-9]+(?:[-_ ][a-z0-9]+){2,}")


_CLOCK = re.compile(r"\b(?:time|monotonic|perf_counter)(?:_ns)?\(\)")
_SINCE = rf"{_CLOCK.pattern} *- *\w+|end\w* *- *start\w*"
_ELAPSED = re.compile(rf"(\w+) = .*\b(?:{_SINCE})")


class Quote(NamedTuple):
    helpers: tuple[str, ...]
    header: str  # of its class, with the helpers that stand there
    test: str
    title: str
    case: str = ""  # the name that its authors have given to this set of its parameters

    @property
    def text(self) -> str:
        return joined([self])

    @property
    def demands_speed(self) -> bool:
        """Whether it bounds the time that has passed, which fails on a busy machine."""
        if not _CLOCK.search(self.test):
            return False
        names = [*_ELAPSED.findall(self.test), _SINCE]
        bounds = rf"(?:{'|'.join(names)})"
        return bool(
            re.search(rf"assert\b.*\b{bounds}\b[^,\n]*<|assertLess\w*\(.*\b{bounds}", self.test)
        )


def joined(quotes: Iterable[Quote]) -> str:
    """The quotes as one text, in which what several share is shown once."""
    quotes = list(dict.fromkeys(one._replace(case="") for one in quotes))
    by_header: dict[str, list[str]] = {}
    for quote in quotes:
        by_header.setdefault(quote.header, []).append(quote.test)
    helpers = dict.fromkeys(helper for quote in quotes for helper in quote.helpers)
    return "\n\n".join([*helpers, *(h + "\n\n".join(tests) for h, tests in by_header.items())])


class _File:
    def __init__(self, text: str) -> None:
        self._source, self._tree = SourceText(text), tree_of(text) or ast.Module([], [])
        self._definitions: dict[str, list[tuple[ast.AST, ast.stmt]]] = {}
        holders: list[ast.Module | ast.ClassDef] = [self._tree, *nodes_in(self._tree, ast.ClassDef)]
        for holder in holders:
            for node in holder.body:
                self._definitions.setdefault(getattr(node, "name", ""), []).append((holder, node))
        self.quote = cache(self._quote)

    def has_text(self, text: str) -> bool:
        return text in self._texts

    @cached_property
    def _texts(self) -> set[object]:
        return {one.value for one in nodes_in(self._tree, ast.Constant)}

    def _quote(self, *names: str) -> Quote | None:
        """A test that its class inherits is found if only one class of the file defines it."""
        owner, found = ("", *names)[-2], self._definitions.get(names[-1], [])
        own = [one for one in found if getattr(one[0], "name", "") == owner]
        if not (own or len(found) == 1):
            return None
        holder, test = (own or found)[-1]
        if not isinstance(test, Function):
            return None
        header, indent, used = "", "", list[ast.stmt]([test])
        if isinstance(holder, ast.ClassDef):
            members = self._needed(holder.body, [test], _SET_UP)
            indent, used = "    ", [test, *members]
            texts = (f"{self._source.statement(one, indent)}\n\n" for one in members)
            header = header_of(holder) + "".join(texts)
        helpers = map(self._source.statement, self._needed(module_level(self._tree), used, ()))
        text = self._source.statement(test, indent)
        return Quote(tuple(helpers), header, text, _title(holder, test))

    def _needed(
        self, offered: Iterable[ast.stmt], users: list[ast.stmt], always: Iterable[str]
    ) -> list[ast.stmt]:
        """The short definitions that the users name. A fixture is named as a parameter."""
        nodes = [node for user in users for node in ast.walk(user)]
        names = {getattr(node, field, "") for node in nodes for field in ("id", "attr", "arg")}
        names.update(always)
        named = (n for n in offered if isinstance(n, DEFINING) and supplied(n, "") & names)
        return [n for n in named if n not in users and len(unparse(n)) <= _LONGEST_HELPER]


# The cuts of one repository share their files of tests, and some of those are very long.
_file_of = lru_cache(maxsize=64)(_File)


def _title(holder: ast.AST, test: Function) -> str:
    group = re.sub(r"^Test|Tests?(?:Case)?$", "", getattr(holder, "name", "")).strip("_")
    name = re.sub(r"^test_*", "", test.name)
    docstring = ast.get_docstring(test) or ""
    # A part of a sentence could say the opposite of the whole.
    texts = (" ".join(text.split()) for text in (docstring, docstring.partition("\n\n")[0]))
    about = next((text for text in texts if len(text) <= _LONGEST_TITLE), "")
    return f"{group and f'{group}: '}{name}{about and f' - {about}'}"


def quotes_in_module(test: str, test_ids: Iterable[str]) -> dict[str, Quote]:
    file = _File(test)
    return {one: quote for one in test_ids if (quote := file.quote(*one.split(".")))}


def quotes_in_tree(
    tree: Mapping[str, bytes], root: str, test_ids: Iterable[str]
) -> dict[str, Quote]:
    def quote(test_id: str) -> Quote | None:
        path, *names = test_id.split("::")
        return file_at(path).quote(*names) if names else None

    @cache
    def file_at(path: str) -> _File:
        return _file_of(text_if_readable(tree.get(root + path, b"")))

    def with_case(found: Quote, test_id: str) -> Quote:
        """pytest also makes ids of the parameters' values, and those may hold what is expected."""
        case, path = test_id.partition("[")[2][:-1], test_id.partition("::")[0]
        is_a_name = _PHRASE.fullmatch(case) and file_at(path).has_text(case)
        return found._replace(case=case) if is_a_name else found

    own = ((one, quote(one.partition("[")[0])) for one in test_ids)
    return {one: with_case(found, one) for one, found in own if found}
