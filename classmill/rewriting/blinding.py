"""Two rewrites of a cut, which tell a test of its behaviour from other tests."""

import ast

from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from classmill.problems.code import Function, outer_functions

_IS_TESTING = "if b'PYTEST_CURRENT_TEST' in __import__('os').environb: return"


def without_source(code: str) -> str:
    """One hole's code, with the same behaviour but no text, line numbers or docstrings."""
    tree = parse(code)
    for node in ast.walk(tree):
        if isinstance(node, Function | ast.ClassDef) and is_string_statement(node.body[0]):
            node.body[0] = ast.Pass()
    if isinstance(tree.body[-1], Function):  # apart from its class, a method would lose `super()`
        return unparse(tree)
    return f"exec(compile(bytes.fromhex({unparse(tree).encode().hex()!r}), '<class>', 'exec'))"


def emptied_in_tests(code: str) -> str:
    """Its methods work while the project is imported, so a failure is never one of collection."""
    tree = parse(code)
    for method in outer_functions(tree):
        method.body.insert(is_string_statement(method.body[0]), ast.parse(_IS_TESTING).body[0])
    return unparse(tree)
