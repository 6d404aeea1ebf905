"""Code that holds many edits of itself, so that its project is imported once for them all."""

import ast
from collections.abc import Sequence
from typing import Any

from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from classmill.harness.base import Edit
from classmill.problems.code import Function, outer_functions, tree_of

ACTIVE, MOST_EDITS = "__board__[0]", 255
_DECLARATIONS = ast.Global | ast.Nonlocal


def with_switches(code: str, edits: Sequence[Edit]) -> tuple[str, dict[Edit, int]]:
    """Each method starts by asking which edit is active. The valid ones are numbered from 1."""
    tree, numbers = parse(code), dict[Edit, int]()
    methods = list(outer_functions(tree))
    bodies = [_Undeclared().of(one) for one in outer_functions(parse(code))]
    plain = [ast.dump(method) for method in methods]
    for edit in edits:
        if tree_of(edited := code[: edit.start] + edit.text + code[edit.end :]):
            numbers[edit] = len(numbers) + 1
            is_active = ast.parse(f"{ACTIVE} == {numbers[edit]}", mode="eval").body
            first, last = (code.count("\n", 0, place) + 1 for place in edit[:2])
            for place, new in enumerate(outer_functions(parse(edited))):
                is_within = methods[place].lineno <= last and first <= (
                    methods[place].end_lineno or 0
                )
                if is_within and ast.dump(new) != plain[place]:
                    bodies[place] = [ast.If(is_active, _Undeclared().of(new), bodies[place])]
    for method, body in zip(methods, bodies, strict=True):
        docstring = method.body[:1] if is_string_statement(method.body[0]) else []
        (removal := _Undeclared()).of(method)
        method.body = [*docstring, *removal.declarations, *body]
    return unparse(ast.fix_missing_locations(tree)), numbers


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
