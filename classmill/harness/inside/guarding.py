"""Rewrite tests so that a guard sees each value that they compare, and how each test ends."""

from __future__ import annotations

import ast
import re
from importlib.machinery import SourceFileLoader
from itertools import count
from typing import Any, Callable

TEST_FILE = "<tests>"
GUARD_NAME = "__genuine__"
EQUAL, ORDER, MEMBER, DIFFERENCE = "equal", "order", "member", "difference"
_OF_OPERATORS = {
    **dict.fromkeys((ast.Eq, ast.NotEq), EQUAL),
    **dict.fromkeys((ast.In, ast.NotIn), MEMBER),
    **dict.fromkeys((ast.Lt, ast.LtE, ast.Gt, ast.GtE), ORDER),
}
_OF_ASSERTIONS = {"In$": MEMBER, "Less|Greater": ORDER, "Almost": DIFFERENCE, "": EQUAL}
_CHECK = re.compile(r"assert[A-Z]\w*|raises|warns")


class Guarding(ast.NodeTransformer):
    """Each place gets a number, by which an answer's run is compared with the reference's."""

    def __init__(self) -> None:
        self._places, self._is_in_function = count(), False

    def _guard(self, method: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
        called = ast.Attribute(ast.Name(GUARD_NAME, ast.Load()), method, ast.Load())
        call = ast.Call(called, [*arguments, ast.Constant(next(self._places))], [])
        for node in (call, called, called.value, *call.args[1:], call.args[0]):
            if not hasattr(node, "lineno"):
                ast.copy_location(node, at)
        return call

    def _value(self, node: ast.expr, use: str) -> ast.expr:
        if isinstance(node, ast.Starred):
            return node
        return self._guard("value", node, node, ast.Constant(use))

    def _guard_arguments(self, call: ast.expr, use: str = EQUAL) -> None:
        if isinstance(call, ast.Call):
            call.args = [self._value(one, use) for one in call.args]
            for keyword in call.keywords:
                keyword.value = self._value(keyword.value, use)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if use := _OF_OPERATORS.get(type(node.ops[0])):
            node.left = self._value(node.left, use)
            node.comparators = [self._value(one, use) for one in node.comparators]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            node.left, node.right = (
                self._value(one, DIFFERENCE) for one in (node.left, node.right)
            )
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = getattr(node.func, "attr", "")
        if name.startswith("assert"):
            self._guard_arguments(
                node, next(v for k, v in _OF_ASSERTIONS.items() if re.search(k, name))
            )
        if _CHECK.fullmatch(name):
            node.func = self._guard("check", node.func, node.func)
        return node

    def visit_match_case(self, node: Any) -> Any:
        node.body = list(map(self.visit, node.body))  # a pattern may hold no call
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        self.generic_visit(node)
        self._guard_arguments(node.test)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        """A function that is called for no result may be a helper that compares."""
        self.generic_visit(node)
        if isinstance(getattr(node.value, "func", None), ast.Name):
            self._guard_arguments(node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        """pytest has turned each call of an `assert` into an assignment to such a name."""
        self.generic_visit(node)
        if getattr(node.targets[0], "id", "").startswith("@py_assert"):
            self._guard_arguments(node.value)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
        is_a_test = node.name.startswith("test") and not self._is_in_function
        was_in_function, self._is_in_function = self._is_in_function, True
        self.generic_visit(node)
        self._is_in_function = was_in_function
        start = int(ast.get_docstring(node) is not None)
        if is_a_test and node.body[start:]:
            witness = ast.withitem(ast.copy_location(ast.Name(GUARD_NAME, ast.Load()), node))
            node.body[start:] = [ast.copy_location(ast.With([witness], node.body[start:]), node)]
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.stmt:
        return self.visit_FunctionDef(node)


def guarded(source: str | bytes, file: str = TEST_FILE) -> Any:
    return compile(Guarding().visit(ast.parse(source, file)), file, "exec", dont_inherit=True)


def guard_imports(is_of_tests: Callable[[str], bool]) -> None:
    """Also guards the files that pytest does not rewrite, such as helpers and `tests.py`."""
    plain = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        if is_of_tests(path := loader.get_filename(name)):
            return guarded(loader.get_data(path), path)
        return plain(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
