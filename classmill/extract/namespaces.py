"""The statements of a module, function or class body, indexed by the names that they bind."""

import ast
from collections.abc import Iterator
from typing import Any

from classmill.extract.expressions import parameters_of, target_leaves
from classmill.extract.statements import elif_of, import_binding, pattern_captures
from classmill.extract.syntax import nodes
from classmill.extract.text import SourceText

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MUTATING_METHODS = frozenset(
    "append appendleft extend insert remove pop sort reverse add discard update setdefault "
    "register".split()
)


class Clause:
    """One branch of a compound statement."""

    __slots__ = ("index", "owner")

    def __init__(self, owner: "Unit", index: int) -> None:
        self.owner = owner
        self.index = index


class Unit:
    """A statement, or one name of an import statement."""

    __slots__ = ("alias", "binds", "block", "bound_at", "branches", "node", "scope", "start")

    def __init__(
        self, node: Any, scope: ast.AST, block: Clause | None, alias: ast.alias | None = None
    ) -> None:
        self.node = node
        self.scope = scope  # the module or definition that it stands in
        self.block = block
        self.alias = alias
        self.start: tuple[int, int] = ((alias or node).lineno, (alias or node).col_offset)
        self.bound_at: tuple[int, int] = (node.end_lineno, node.end_col_offset)
        self.binds: list[str] = []
        # The `if` and each `elif`, where the statement may be cut down to the parts needed.
        self.branches: list[ast.If] = []

    def blocks_around(self) -> Iterator[Clause]:
        """The clauses that hold this statement, from the innermost outwards."""
        block = self.block
        while block is not None:
            yield block
            block = block.owner.block


class Namespace:
    def __init__(self, node: ast.Module | nodes.Definition, source: SourceText) -> None:
        self.node = node
        self.source = source
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = isinstance(node, nodes.Function)
        self.binders: dict[str, list[Unit]] = {}
        self.mutators: dict[str, list[Unit]] = {}
        self.definitions: dict[ast.stmt, Unit] = {}
        self.stars: list[Unit] = []
        self.future_annotations: Unit | None = None
        self.parameters = {parameter.name for parameter in getattr(node, "type_params", ())}
        if isinstance(node, nodes.Function):
            self.parameters.update(parameter.arg for parameter in parameters_of(node.args))
        self._may_hold_walrus = ":=" in source.text
        self._not_local: list[str] = []
        self._add(node.body, None)
        if not isinstance(node, ast.Module):
            for name in self._not_local:
                self.binders.pop(name, None)

    def _bind(self, unit: Unit, name: str) -> None:
        unit.binds.append(name)
        self.binders.setdefault(name, []).append(unit)

    def _add(self, body: list[ast.stmt], block: Clause | None) -> None:
        node: Any
        for node in body:
            kind = type(node)
            if kind is ast.ImportFrom or kind is ast.Import:
                self._add_import(node, block)
                continue
            unit = Unit(node, self.node, block)
            if kind in _DEFINITIONS:
                self.definitions[node] = unit
                self._bind(unit, node.name)
                continue
            if self._may_hold_walrus and kind is not ast.If:
                self._bind_walruses(unit, node)
            if kind is ast.Assign:
                self._bind_targets(unit, node.targets)
            elif kind is ast.AugAssign or (kind is ast.AnnAssign and node.value):
                self._bind_targets(unit, [node.target])
            elif kind is nodes.TypeAlias:
                self._bind_targets(unit, [node.name])
            elif kind is ast.Expr:
                call = node.value
                if type(call) is ast.Call and nodes.last_name(call.func) in _MUTATING_METHODS:
                    self._note_mutation(unit, call.func)
            elif kind is ast.Global or kind is ast.Nonlocal:
                self._not_local += node.names
            elif kind is ast.If:
                self._add_if(unit)
            elif kind is ast.Match or hasattr(node, "body"):
                self._add_compound(unit)

    def _add_import(self, node: ast.Import | ast.ImportFrom, block: Clause | None) -> None:
        is_future = getattr(node, "module", None) == "__future__"
        for alias in node.names:
            unit = Unit(node, self.node, block, alias)
            if alias.name == "*":
                self.stars.append(unit)
            elif not is_future:
                self._bind(unit, import_binding(node, alias)[0])
            elif alias.name == "annotations":
                self.future_annotations = unit

    def _add_if(self, unit: Unit) -> None:
        branches = [unit.node]
        while following := elif_of(branches[-1], self.source):
            branches.append(following)
        if self._may_hold_walrus:
            for branch in branches:
                self._bind_walruses(unit, branch)
        unit.bound_at = unit.start
        if not unit.binds:
            unit.branches = branches
        for index, body in enumerate([*(branch.body for branch in branches), branches[-1].orelse]):
            self._add(body, Clause(unit, index))

    def _add_compound(self, unit: Unit) -> None:
        node = unit.node
        unit.bound_at = unit.start
        targets = [item.optional_vars for item in getattr(node, "items", ())]
        self._bind_targets(unit, filter(None, [*targets, getattr(node, "target", None)]))
        for case in getattr(node, "cases", ()):
            for name in pattern_captures(case.pattern):
                self._bind(unit, name)
        for index, body in enumerate(nodes.blocks_of(node)):
            self._add(body, Clause(unit, index))

    def _bind_targets(self, unit: Unit, targets: Any) -> None:
        for target in targets:
            for leaf in target_leaves(target):
                if type(leaf) is ast.Name:
                    self._bind(unit, leaf.id)
                else:
                    self._note_mutation(unit, leaf)

    def _note_mutation(self, unit: Unit, node: ast.expr) -> None:
        if type(node) is ast.Name:
            return
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if type(node) is ast.Name:
            self.mutators.setdefault(node.id, []).append(unit)

    def _bind_walruses(self, unit: Unit, node: ast.stmt) -> None:
        pending: list[Any] = [
            child
            for child in ast.iter_child_nodes(node)
            if isinstance(child, ast.expr | ast.withitem)
        ]
        last = max([getattr(c, "context_expr", c).end_lineno for c in pending], default=0)
        if not any(":=" in line for line in self.source.lines[node.lineno : last + 1]):
            return
        while pending:
            child = pending.pop()
            if type(child) is ast.NamedExpr:
                self._bind(unit, child.target.id)
            if type(child) is not ast.Lambda:
                pending += ast.iter_child_nodes(child)
