"""The statement half of the walk: counts, line kinds, nesting, bindings and imports."""

import ast
from collections.abc import Callable
from typing import Any

from classmill.extract.expressions import ExpressionWalker, target_leaves
from classmill.extract.scopes import (
    GLOBAL,
    NEEDS_FUNCTION,
    NEEDS_LOOP,
    NONLOCAL,
    Path,
    Requirement,
    Scope,
)
from classmill.extract.syntax import nodes
from classmill.extract.text import SourceText

_CATCHES_IMPORT_ERROR = frozenset({"ImportError", "ModuleNotFoundError", "Exception"})
_FALLBACKS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_type_checking(test: ast.expr) -> bool:
    return nodes.last_name(test) == "TYPE_CHECKING"


def import_binding(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[str, Path]:
    """The name that one alias binds, and its target: `:module`, then any attribute."""
    if isinstance(node, ast.ImportFrom):
        return alias.asname or alias.name, (":" + imported_module(node, alias), alias.name)
    if alias.asname:
        return alias.asname, (":" + alias.name,)
    package = alias.name.partition(".")[0]
    return package, (":" + package,)


def imported_module(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(node, ast.Import):
        return alias.name
    return "." * node.level + (node.module or "")


def requirement_of(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """As much of the imported path as tells the project's own modules from others."""
    module = imported_module(node, alias)
    if module.startswith("."):
        return "."
    path = module if isinstance(node, ast.Import) else f"{module}.{alias.name}"
    return ".".join(path.split(".", 2)[:2])


def pattern_captures(pattern: ast.pattern) -> list[str]:
    found = (getattr(n, "name", None) or getattr(n, "rest", None) for n in ast.walk(pattern))
    return [name for name in found if name]


class StatementWalker(ExpressionWalker):
    def __init__(self, source: SourceText) -> None:
        super().__init__(source)
        self.executable_lines = bytearray(len(source.lines))
        self.docstring_lines = bytearray(len(source.lines))
        self.executable_statements = 0
        self.pure_declarations = 0  # definitions, imports, `global` and `nonlocal`
        self.declaring_assignments = 0
        self.deepest = 0
        self.requirements: list[Requirement] = []
        own = StatementWalker  # bound methods would make a cycle that holds the tree
        self.simple: dict[type, Callable[[Any, Any, Scope], None]] = {
            ast.Assign: own._assign,
            ast.AnnAssign: own._annotated_assign,
            ast.AugAssign: own._augmented_assign,
            ast.Return: own._return,
            ast.Raise: own._raise,
            ast.Assert: own._assert,
            ast.Delete: own._delete,
            ast.Break: own._jump,
            ast.Continue: own._jump,
            nodes.TypeAlias: own._type_alias,
        }
        self.compound: dict[type, Callable[[Any, Any, Scope, int], None]] = {
            ast.If: own._if,
            ast.For: own._loop,
            ast.AsyncFor: own._loop,
            ast.While: own._loop,
            ast.With: own._with,
            ast.AsyncWith: own._with,
            ast.Try: own._try,
            ast.TryStar: own._try,
            ast.Match: own._match,
            ast.Import: own._import,
            ast.ImportFrom: own._import,
            ast.Global: own._outer_names,
            ast.Nonlocal: own._outer_names,
        }

    def block(self, body: list[ast.stmt], scope: Scope, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
        simple, executable, emit = self.simple, self.executable_lines, self.tokens.append
        node: Any
        for node in body:
            kind = type(node)
            if kind is ast.Expr:
                value = node.value
                if type(value) is ast.Constant and type(value.value) is str:
                    mark(self.docstring_lines, node.lineno, node.end_lineno)
                    continue
                emit(";")
                self.expression(value, scope)
            elif kind in simple:
                emit(";" + kind.__name__)
                simple[kind](self, node, scope)
            elif kind is not ast.Pass:
                emit(";" + kind.__name__)
                self.compound[kind](self, node, scope, depth)
                continue
            self.executable_statements += 1
            if node.lineno == node.end_lineno:
                executable[node.lineno] = 1
            else:
                mark(executable, node.lineno, node.end_lineno)
        emit(";end")

    def header(self, lines: bytearray, first: int, body: list[ast.stmt]) -> None:
        """Mark a header, from `first` to its colon. Blank lines and comments are masked later."""
        statement = body[0]
        if statement.lineno <= first:
            lines[statement.lineno] = 1
        elif self.source.lines[statement.lineno][: statement.col_offset].strip():
            mark(lines, first, statement.lineno)
        else:
            mark(lines, first, self.source.first_line(statement) - 1)

    def _clause(
        self, above: list[ast.stmt], body: list[ast.stmt], scope: Scope, depth: int
    ) -> None:
        """An `else`, `finally` or other clause that starts somewhere after the block above it."""
        self.header(self.executable_lines, (above[-1].end_lineno or 0) + 1, body)
        self.block(body, scope, depth + 1)

    def _open(self, node: Any) -> None:
        self.executable_statements += 1
        self.header(self.executable_lines, node.lineno, node.body)

    def _assign(self, node: ast.Assign, scope: Scope) -> None:
        self.expression(node.value, scope)
        declares = False
        for target in node.targets:
            declares |= self.target(target, scope)
        self.declaring_assignments += declares

    def _annotated_assign(self, node: ast.AnnAssign, scope: Scope) -> None:
        self.annotation(node.annotation, scope)
        target = node.target
        if node.value is not None:
            self.expression(node.value, scope)
            if nodes.last_name(node.annotation) == "TypeAlias":
                self.quoted_names(node.value, scope)
            self.declaring_assignments += self.target(target, scope)
        elif type(target) is ast.Name:
            self.tokens.append(target.id)
            scope.declared.add(target.id)
            if scope.owner is None:
                scope.bound.add(target.id)
        else:
            self.expression(target, scope)

    def _augmented_assign(self, node: ast.AugAssign, scope: Scope) -> None:
        self.tokens.append(" " + type(node.op).__name__)
        self.expression(node.value, scope)
        self.expression(node.target, scope)
        self._overwrite(node.target, scope)

    def _delete(self, node: ast.Delete, scope: Scope) -> None:
        for target in (leaf for root in node.targets for leaf in target_leaves(root)):
            self.expression(target, scope)
            self._overwrite(target, scope)

    @staticmethod
    def _overwrite(target: ast.expr, scope: Scope) -> None:
        path = nodes.dotted_name(target)
        if len(path) == 1:
            scope.bind(path[0])
        elif len(path) == 2 and path[0] in scope.receivers:
            scope.receivers[path[0]].written.add(path[1])

    def _return(self, node: ast.Return, scope: Scope) -> None:
        scope.names.add(NEEDS_FUNCTION)
        if node.value is not None:
            self.expression(node.value, scope)

    def _raise(self, node: ast.Raise, scope: Scope) -> None:
        for part in filter(None, (node.exc, node.cause)):
            self.expression(part, scope)

    def _assert(self, node: ast.Assert, scope: Scope) -> None:
        for part in filter(None, (node.test, node.msg)):
            self.expression(part, scope)

    def _jump(self, _node: ast.stmt, scope: Scope) -> None:
        if not scope.loops:
            scope.names.add(NEEDS_LOOP)

    def _type_alias(self, node: Any, scope: Scope) -> None:
        apart = Scope(scope.receivers, scope.home)
        self.annotation(node.value, apart)
        apart.forget(self.type_parameters(node, apart))
        scope.absorb(apart)
        self.declaring_assignments += self.target(node.name, scope)

    def type_parameters(self, node: ast.stmt, scope: Scope) -> set[str]:
        """Walk their bounds and defaults, and return their names."""
        names = set()
        for parameter in getattr(node, "type_params", ()):
            names.add(parameter.name)
            self.tokens.append(f"{type(parameter).__name__} {parameter.name}")
            for field in ("bound", "default_value"):
                if (value := getattr(parameter, field, None)) is not None:
                    self.annotation(value, scope)
        return names

    def _if(self, node: ast.If, scope: Scope, depth: int) -> None:
        self.executable_statements += 1
        while True:
            self.branches += 1
            self.header(self.executable_lines, node.lineno, node.body)
            self.expression(node.test, scope)
            needed = len(self.requirements)
            self.block(node.body, scope, depth + 1)
            if needed < len(self.requirements) and is_type_checking(node.test):
                del self.requirements[needed:]
            if not node.orelse:
                return
            following = elif_of(node, self.source)
            if following is None:
                self._clause(node.body, node.orelse, scope, depth)
                return
            self.tokens.append(";elif")
            node = following

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, scope: Scope, depth: int) -> None:
        self._open(node)
        self.branches += 1
        if isinstance(node, ast.While):
            self.expression(node.test, scope)
        else:
            self.expression(node.iter, scope)
            self.declaring_assignments += self.target(node.target, scope)
        scope.loops += 1
        self.block(node.body, scope, depth + 1)
        scope.loops -= 1
        if node.orelse:
            self.executable_statements += 1
            self._clause(node.body, node.orelse, scope, depth)

    def _with(self, node: ast.With | ast.AsyncWith, scope: Scope, depth: int) -> None:
        self._open(node)
        for item in node.items:
            self.expression(item.context_expr, scope)
            if item.optional_vars is not None:
                self.tokens.append(" as")
                self.target(item.optional_vars, scope)
        self.block(node.body, scope, depth + 1)

    def _try(self, node: ast.Try | ast.TryStar, scope: Scope, depth: int) -> None:
        self._open(node)
        tried = len(self.requirements)
        probes = any("NameError" in _caught_names(handler) for handler in node.handlers)
        read_before = scope.names.copy() if probes else scope.names
        self.block(node.body, scope, depth + 1)
        if probes:
            probed = {name for name in scope.names - read_before if " " not in name}
            scope.optional |= probed
            scope.names -= probed
        above = node.body
        for handler in node.handlers:
            self._open(handler)
            self.branches += 1
            self.tokens.append(";except")
            if handler.type is not None:
                self.expression(handler.type, scope)
                if handler.name and self.bind_name(handler.name, scope):
                    self.declarative_lines[handler.type.end_lineno or 0] = 1
            handled = len(self.requirements)
            self.block(handler.body, scope, depth + 1)
            if tried < handled and _is_import_fallback(handler):
                either = tuple(self.requirements[tried:handled]), tuple(self.requirements[handled:])
                self.requirements[tried:] = [either]
            above = handler.body
        if node.orelse:
            self.executable_statements += 1
            self._clause(above, node.orelse, scope, depth)
        if node.finalbody:
            self.tokens.append(";finally")
            self._clause(node.orelse or above, node.finalbody, scope, depth)

    def _match(self, node: ast.Match, scope: Scope, depth: int) -> None:
        self.executable_statements += 1
        self.expression(node.subject, scope)
        first_line = node.lineno
        for case in node.cases:
            self.executable_statements += 1
            self.branches += 1
            self.header(self.executable_lines, first_line, case.body)
            self._pattern(case.pattern, scope)
            if case.guard is not None:
                self.expression(case.guard, scope)
            self.block(case.body, scope, depth + 1)
            first_line = (case.body[-1].end_lineno or 0) + 1

    def _pattern(self, root: ast.pattern, scope: Scope) -> None:
        pending = [root]
        while pending:
            pattern = pending.pop()
            self.tokens.append(" " + type(pattern).__name__)
            for field, value in ast.iter_fields(pattern):
                for part in value if type(value) is list else [value]:
                    if isinstance(part, ast.pattern):
                        pending.append(part)
                    elif isinstance(part, ast.expr):
                        self.expression(part, scope)
                    elif field not in ("name", "rest") or part is None:
                        self.tokens.append(repr(part))
                    elif self.bind_name(part, scope):
                        self.declarative_lines[pattern.lineno] = 1

    def _declaration(self, node: ast.stmt) -> None:
        self.pure_declarations += 1
        mark(self.declarative_lines, node.lineno, node.end_lineno or 0)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope, _depth: int) -> None:
        self._declaration(node)
        for alias in node.names:
            name, target = import_binding(node, alias)
            scope.imports[name] = target
            self.bind_name(name, scope)
            self.requirements.append(requirement_of(node, alias))
            # The module is left out, as it changes when a class is only moved.
            self.tokens.append("." + alias.name)

    def _outer_names(self, node: ast.Global | ast.Nonlocal, scope: Scope, _depth: int) -> None:
        self._declaration(node)
        self.tokens += node.names
        scope.declared.update(node.names)
        kind = GLOBAL if isinstance(node, ast.Global) else NONLOCAL
        scope.outer.update(dict.fromkeys(node.names, kind))


def mark(lines: bytearray, first: int, last: int) -> None:
    lines[first : last + 1] = b"\1" * (last + 1 - first)


def elif_of(node: ast.If, source: SourceText) -> ast.If | None:
    """The `elif` that follows. In the tree it looks just like an `else` that holds one `if`."""
    if len(node.orelse) != 1 or type(following := node.orelse[0]) is not ast.If:
        return None
    is_elif = source.lines[following.lineno].startswith("elif", following.col_offset)
    return following if is_elif else None


def _caught_names(handler: ast.ExceptHandler) -> list[str]:
    return [nodes.last_name(kind) for kind in target_leaves(handler.type)] if handler.type else []


def _is_import_fallback(handler: ast.ExceptHandler) -> bool:
    """Whether the handler supplies a substitute for an import that failed."""
    if handler.type and _CATCHES_IMPORT_ERROR.isdisjoint(_caught_names(handler)):
        return False
    kinds = [type(statement) for statement in handler.body]
    return ast.Raise not in kinds and any(kind in (*_FALLBACKS, ast.Try) for kind in kinds)
