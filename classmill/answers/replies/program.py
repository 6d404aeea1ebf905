"""Build a program up from one version of a class, with the statements of a reply that it needs.

Code above the class in its own block is the model's program, and a fault there is the answer's.
"""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from classmill.answers.replies.effects import Effects, asks_a_user, bound_by, is_stray, shows_off
from classmill.problems.code import Function, Import, lines_of, nodes_in, source_of, statements_of
from classmill.problems.inside.places import first_line, module_level
from classmill.problems.names import free_names, read_at_import

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_HEADS_A_DEMONSTRATION = re.compile(r"#\W*(?:example|usage|demo|sample|try it)", re.I)
_HEADING = re.compile(r"(\w+)[\w.]* +\([\w ,.'\"-]*\)")
_EMPTY = re.compile(r"= *(?:\{\}|\[\]|[\w.]+\(\w*\))\s*$")
_FINDS_BY_NAME = frozenset(["globals", "eval", "exec", "vars", "modules", "get_type_hints"])


@dataclass(eq=False)
class _Statement:
    node: ast.stmt
    block: int  # the class's own is 0, and earlier ones are below that
    binds: set[str]
    fills: set[str]
    is_in_usage: bool = False  # after a demonstration has begun, or in a block that has one

    @property
    def is_import(self) -> bool:
        return any(isinstance(one, Import) for one in (self.node, *module_level(self.node)))


def program_of(
    code: str, node: ast.ClassDef, earlier: list[str], later: list[str], used: Collection[str]
) -> str:
    """`node` is the class in `code`. The tests use the names in `used`."""
    blocks = dict(enumerate([*earlier, code, *later], -len(earlier)))
    return _Program(blocks, node).text(set(used))


class _Program:
    def __init__(self, blocks: dict[int, str], node: ast.ClassDef) -> None:
        self._name, self._lines = node.name, {n: lines_of(code) for n, code in blocks.items()}
        bodies = {number: statements_of(code) for number, code in blocks.items()}
        self._body = bodies[0]
        self._effects = Effects((one for body in bodies.values() for one in body), node)
        holder = next(one for one in self._body if node.lineno in _span(one))
        self._class = _Statement(holder, 0, bound_by(holder), set())
        self._own_names = free_names(holder)
        self._members = {name for one in node.body for name in bound_by(one)}
        self._all = [one for number, body in bodies.items() for one in self._read(number, body)]
        self._binders: dict[str, list[_Statement]] = {}
        self._fillers: dict[str, list[_Statement]] = {}
        for one in self._all:
            for index, names in ((self._binders, one.binds), (self._fillers, one.fills)):
                for name in names:
                    index.setdefault(name, []).append(one)
        self._kept, self._names = {self._class}, set[str]()

    def _is_above(self, one: _Statement) -> bool:
        return one.block == 0 and one.node.lineno < self._class.node.lineno

    def _is_a_heading(self, one: _Statement, body: list[ast.stmt]) -> bool:
        """As `Answer (final)` is, which parses as a call of a name that nothing defines."""
        found = _HEADING.fullmatch(self._lines[one.block][one.node.lineno - 1].strip())
        if not (found and isinstance(one.node, ast.Expr)) or hasattr(builtins, found[1]):
            return False
        return all(found[1] not in bound_by(node) for node in body)

    def _read(self, block: int, body: list[ast.stmt]) -> list[_Statement]:
        """A block's statements, less stray words and what would replace the class."""
        found, shown, is_in_usage, is_draft, end = [], set[str](), False, False, 0
        for node in body:
            binds, between = bound_by(node), self._lines[block][end : first_line(node) - 1]
            one = _Statement(node, block, binds, self._effects.filled_by(node))
            end = node.end_lineno or 0
            is_below = not self._is_above(one) and node is not self._class.node
            is_in_usage |= is_below and any(map(_HEADS_A_DEMONSTRATION.match, between))
            one.is_in_usage = is_in_usage
            if node is self._class.node:
                found.append(self._class)
            elif self._name in binds and (block or self._name not in read_at_import(node)):
                is_draft |= isinstance(node, ast.ClassDef)
                is_in_usage |= one.is_import and is_below
            elif not isinstance(node, _DEFINITIONS) and self._is_for_show(one, shown):
                shown |= binds - self._own_names
                is_in_usage |= is_below and bool(block or binds or asks_a_user(node))
                one.is_in_usage = True
                found += [one] if binds or self._completes_class(one) else []
            elif not (is_stray(node) or self._is_a_heading(one, body)):
                found.append(one)
        for one in found if block else ():
            one.is_in_usage = is_in_usage or is_draft
        return found

    def _completes_class(self, one: _Statement) -> bool:
        """Whether it gives the class a new attribute. To change one is only to use the class."""
        targets = getattr(one.node, "targets", ())
        attributes = (target for target in targets if isinstance(target, ast.Attribute))
        own = {each.attr for each in attributes if getattr(each.value, "id", "") == self._name}
        return not own <= self._members

    def _is_for_show(self, one: _Statement, shown: set[str]) -> bool:
        """Whether it is part of a demonstration. `shown` are the names that one has bound."""
        reads, supplies = read_at_import(one.node), (one.binds | one.fills) & self._own_names
        if self._is_above(one):
            return not supplies and (asks_a_user(one.node) or bool(reads & {*shown, self._name}))
        if shows_off(one.node) or reads & shown:
            return True
        return self._effects.makes_instances(one.node) and not (supplies or self._name in one.fills)

    def _suppliers(self, name: str) -> Iterator[_Statement]:
        """The statements that give a name: of the class's block, or else of the nearest with it."""
        binders, fillers = self._binders.get(name, []), self._fillers.get(name, [])
        if hasattr(builtins, name):
            binders = list(filter(self._may_hide_a_builtin, binders))
        first = min(
            binders,
            key=lambda one: (one.block != 0, one.is_in_usage, one.block > 0, abs(one.block)),
            default=None,
        )
        for one in (*binders, *fillers):
            is_beside = first is not None and one.block == first.block
            if one is first or (one.is_import and f"import {name}." in self._source(one)):
                yield one
            elif one.is_in_usage:
                if is_beside and first and first.is_in_usage and not first.is_import:
                    yield one
            elif name in one.binds:
                # Tests below a class may import its helpers from a module that they only imagine.
                is_late_import = isinstance(one.node, Import) and not self._is_above(one)
                if is_beside and first and (first.is_import or not is_late_import):
                    yield one
            # Another block may fill an empty table, but only shows how to change a full one.
            elif is_beside or not one.block or (first and _EMPTY.search(self._source(first))):
                yield one

    def _may_hide_a_builtin(self, one: _Statement) -> bool:
        return self._is_above(one) or (isinstance(one.node, _DEFINITIONS) and not one.is_in_usage)

    def _keep(self, statements: list[_Statement]) -> None:
        while statements:
            one = statements.pop()
            self._kept.add(one)
            extended = one.fills if isinstance(one.node, ast.AugAssign) else set()
            for name in (free_names(one.node) | extended) - self._names:
                self._names.add(name)
                statements += (new for new in self._suppliers(name) if new not in self._kept)

    def _sets_up(self, one: _Statement, used: set[str], finds_by_name: bool) -> bool:
        """Whether it counts although the class names nothing that it supplies."""
        node = one.node
        if self._completes_class(one) or (self._is_above(one) and not one.is_in_usage):
            return True
        if isinstance(node, ast.ClassDef) and node.name in used:
            return one in self._suppliers(node.name)
        if one.is_in_usage:
            return isinstance(node, Function) and not one.block and node.name in used
        if one.block or one.is_import:
            is_earlier_star = "*" in one.binds and one.block < 0
            return is_earlier_star or (not one.block and self._name in one.fills)
        if one.binds & used or (finds_by_name and isinstance(node, _DEFINITIONS)):
            return True
        # Such as `sys.setrecursionlimit(n)`. An exit stays too, and fails the answer.
        is_foreign = (all(b.is_import for b in self._binders.get(name, ())) for name in one.fills)
        return (
            self._name in one.fills | one.binds
            or isinstance(node, ast.Raise)
            or (not one.binds and any(is_foreign))
        )

    def _source(self, one: _Statement) -> str:
        return source_of(one.node, self._lines[one.block]) + "\n"

    def text(self, used: set[str]) -> str:
        self._keep([self._class])
        attributes = {one.attr for one in nodes_in(self._class.node, ast.Attribute)}
        named = self._names | (attributes & {"modules", "get_type_hints"})
        finds_by_name = not _FINDS_BY_NAME.isdisjoint(named)
        self._keep([one for one in self._all if self._sets_up(one, used, finds_by_name)])
        kept = [one for one in self._all if one in self._kept]
        spared = {line for one in kept if not one.block for line in _span(one.node)}
        dropped = {line for node in self._body for line in _span(node)} - spared
        lines = ["" if n in dropped else line for n, line in enumerate(self._lines[0], 1)]
        if not (borrowed := [one for one in kept if one.block]):
            return "".join(lines)
        lines = [*lines[:-1], lines[-1] and lines[-1].rstrip("\n") + "\n", ""]
        for line, text in reversed(list(self._placed(borrowed, kept, len(lines) - 1))):
            lines[line] = text + lines[line]
        return "".join(lines)

    def _placed(
        self, borrowed: list[_Statement], kept: list[_Statement], end: int
    ) -> Iterator[tuple[int, str]]:
        """Each statement of another block stands as high as the names that it reads allow."""
        futures = [one for one in self._body if getattr(one, "module", None) == "__future__"]
        top = (futures[-1].end_lineno or 0) if futures else 0
        above = first_line(self._class.node) - 1
        ready = {
            name: above if self._is_above(one) else end
            for one in reversed(kept)
            if not one.block
            for name in one.binds
        }
        for one in sorted(borrowed, key=lambda one: not one.is_import):
            line = max((ready.get(name, top) for name in read_at_import(one.node)), default=top)
            ready |= dict.fromkeys(one.binds, line)
            yield line, self._source(one)


def _span(node: ast.stmt) -> range:
    return range(first_line(node), (node.end_lineno or node.lineno) + 1)
