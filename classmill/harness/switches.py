"""A class that holds many edits of itself, so that its project is imported once for them all."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.harness.base import Edit
from classmill.problems.code import Function, tree_of

ACTIVE = "__board__[0]"
_DECLARATIONS = ast.Global | ast.Nonlocal


def outer_functions(node: ast.AST) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, Function) else outer_functions(child)


def with_switches(code: str, edits: Sequence[Edit]) -> tuple[str, dict[Edit, int]]:
    """Each method starts by asking which edit is active. The valid ones are numbered from 1."""
    tree, numbers = parse(code), dict[Edit, int]()
    methods = list(outer_functions(tree))
    bodies = [_Undeclared().of(one) for one in outer_functions(parse(code))]
    for edit in edits:
        line = code.count("\n", 0, edit.start) + 1
        place = next(n for n, one in enumerate(methods) if line <= (one.end_lineno or 0))
        if tree_of(edited := code[: edit.start] + edit.text + code[edit.end :]):
            numbers[edit] = len(numbers) + 1
            is_active = ast.parse(f"{ACTIVE} == {numbers[edit]}", mode="eval").body
            body = _Undeclared().of(list(outer_functions(parse(edited)))[place])
            bodies[place] = [ast.If(is_active, body, bodies[place])]
    for method, body in zip(methods, bodies, strict=True):
        docstring = method.body[:1] if is_string_statement(method.body[0]) else []
        (removal := _Undeclared()).of(method)
        method.body = [*docstring, *removal.declarations, *body]
    return ast.unparse(ast.fix_missing_locations(tree)), numbers


class _Undeclared(ast.NodeTransformer):
    """`global` must come before any use of its names, so it is made once, at the top."""

    def __init__(self) -> None:
        self.declarations: list[ast.stmt] = []

    def of(self, method: Function) -> list[ast.stmt]:
        return [self.visit(statement) for statement in method.body]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _DECLARATIONS):
            self.declarations.append(node)
            return ast.Pass()
        return node if isinstance(node, Function | ast.ClassDef) else self.generic_visit(node)
