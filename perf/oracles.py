"""Checks of extracted rows that share no code with the extractor. The tests use them too."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from pyflakes import checker, messages

Row = Mapping[str, Any]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_UNDEFINED = (messages.UndefinedName, messages.ImportStarUsage)


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def class_nodes(tree: ast.AST) -> dict[int, ast.ClassDef]:
    return {node.lineno: node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


def compiles(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "skeleton", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return True


def is_same_tree(row: Row, node: ast.ClassDef) -> bool:
    return [ast.dump(one) for one in parse(row["human_written_code"]).body] == [ast.dump(node)]


class _Stubs(ast.NodeTransformer):
    def stub(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        docstring = node.body[:1] if ast.get_docstring(node) is not None else []
        node.body = [*docstring, ast.Pass()]
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = stub  # noqa: N815

    def visit_Nonlocal(self, _: ast.Nonlocal) -> ast.AST:
        return ast.Pass()


def is_right_skeleton(row: Row) -> bool:
    """Its tree is the class's own, with only the bodies of methods replaced."""
    expected = _Stubs().visit(parse(row["human_written_code"]))
    units = [n for n in ast.walk(expected) if isinstance(n, (ast.ClassDef, *_FUNCTIONS))]
    documented = sum(ast.get_docstring(unit) is not None for unit in units)
    counts = row["total_program_units"], row["total_doc_str"]
    is_same = ast.dump(parse(row["class_skeleton"])) == ast.dump(expected)
    return is_same and counts == (len(units), documented)


def module_of(row: Row) -> str:
    return str(row["context"] + row["human_written_code"] + row["context_after"])


def undefined_names(row: Row) -> list[str]:
    found = checker.Checker(parse(module_of(row)), withDoctest=False).messages
    return [str(message.message_args[0]) for message in found if isinstance(message, _UNDEFINED)]


def faults(source: str | bytes, rows: list[Row]) -> Iterator[str]:
    """What is wrong with the rows of one file."""
    nodes = class_nodes(parse(source))
    if sorted(nodes) != sorted(row["start_line"] for row in rows):
        yield "count"
        return
    for row in rows:
        if not is_same_tree(row, nodes[row["start_line"]]):
            yield f"source of {row['name']}"
        if not (compiles(row["class_skeleton"]) and is_right_skeleton(row)):
            yield f"skeleton of {row['name']}"
