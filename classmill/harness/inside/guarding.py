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
_RELATIONS = {
    "assert(?:List|Tuple|Dict|Set|Sequence|MultiLine|)Equals?": "Eq",
    "assertIn": "In",
    "assertLess": "Lt",
    "assertLessEqual": "LtE",
    "assertGreater": "Gt",
    "assertGreaterEqual": "GtE",
}
_QUESTIONS = ("startswith", "endswith", "issubset", "issuperset")
_CHECK = re.compile(r"assert[A-Z]\w*|raises|warns")


class Guarding(ast.NodeTransformer):
    """Each place gets a number, by which an answer's run is compared with the reference's."""

    def __init__(self) -> None:
        self._places, self._is_in_function = count(), False

    def _guard(self, method: str, guarded: ast.expr, *constants: Any) -> ast.expr:
        called = ast.Attribute(ast.Name(GUARD_NAME, ast.Load()), method, ast.Load())
        call = ast.Call(called, [guarded, *map(ast.Constant, constants)], [])
        for node in (call, called, called.value, *call.args[1:]):
            ast.copy_location(node, guarded)
        return call

    def _compared(
        self, whole: ast.expr, operands: list[ast.expr], use: str, relation: str = ""
    ) -> tuple[ast.expr, list[ast.expr]]:
        """The expression and its operands, guarded. Each operand is checked with the one before."""
        places = tuple(next(self._places) for _ in operands)
        guarded = [
            one
            if isinstance(one, ast.Starred)
            else self._guard("value", one, use, place, relation if place == places[0] + 1 else "")
            for one, place in zip(operands, places)
        ]
        next(self._places)  # so that the next first operand has none before it
        return self._guard("result", whole, relation, places), guarded

    def _with_arguments(self, call: ast.expr, use: str = EQUAL, relation: str = "") -> ast.expr:
        is_ours = getattr(getattr(getattr(call, "func", 0), "value", 0), "id", "") == GUARD_NAME
        if not isinstance(call, ast.Call) or is_ours or not (call.args or call.keywords):
            return call
        operands = [*call.args, *(one.value for one in call.keywords)]
        whole, guarded = self._compared(call, operands, use, relation if call.args[1:] else "")
        call.args = guarded[: len(call.args)]
        for keyword, value in zip(call.keywords, guarded[len(call.args) :]):
            keyword.value = value
        return whole

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if not (use := _OF_OPERATORS.get(type(node.ops[0]))):
            return node
        relation = "" if node.ops[1:] else type(node.ops[0]).__name__
        whole, guarded = self._compared(node, [node.left, *node.comparators], use, relation)
        node.left, *node.comparators = guarded
        return whole

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Sub):
            return node
        whole, (node.left, node.right) = self._compared(node, [node.left, node.right], DIFFERENCE)
        return whole

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        is_asked = node.attr in _QUESTIONS and isinstance(node.ctx, ast.Load)
        return self._guard("question", node, next(self._places)) if is_asked else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = getattr(node.func, "attr", "")
        if _CHECK.fullmatch(name):
            node.func = self._guard("check", node.func, next(self._places))
        if not name.startswith(("assert", "raises", "warns")):
            return node
        use = next(v for k, v in _OF_ASSERTIONS.items() if re.search(k, name))
        relation = next((v for k, v in _RELATIONS.items() if re.fullmatch(k, name)), "")
        return self._with_arguments(node, use, relation)

    def visit_match_case(self, node: Any) -> Any:
        node.body = list(map(self.visit, node.body))  # a pattern may hold no call
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        self.generic_visit(node)
        node.test = self._with_arguments(node.test)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        """A function that is called for no result may be a helper that compares."""
        self.generic_visit(node)
        if isinstance(getattr(node.value, "func", None), ast.Name):
            node.value = self._with_arguments(node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        """pytest has turned each call of an `assert` into an assignment to such a name."""
        self.generic_visit(node)
        if getattr(node.targets[0], "id", "").startswith("@py_assert"):
            node.value = self._with_arguments(node.value)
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
