"""Read a model's `unittest` code."""

import ast
import re
import sys

from classmill.answers.replies.marks import without_thinking
from classmill.answers.replies.parts import parts_of
from classmill.problems.code import Function, lines_of, nodes_in, source_of, tree_of
from classmill.problems.names import supplied


def test_classes_in(tree: ast.Module) -> list[ast.ClassDef]:
    """The classes that derive from `TestCase`, or from another that does."""
    found: list[ast.ClassDef] = []
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            bases, known = list(map(ast.unparse, node.bases)), [one.name for one in found]
            if any(base.endswith("TestCase") or base in known for base in bases):
                found.append(node)
    return found


def tests_of(node: ast.ClassDef) -> list[Function]:
    """Its test methods. Of two with one name, only the later counts."""
    tests = (one for one in node.body if isinstance(one, Function) and one.name.startswith("test"))
    return list({one.name: one for one in tests}.values())


def test_code_in(reply: str, own_names: set[str]) -> str | None:
    """The last block that has tests, less what would hide one of the module's `own_names`."""
    for part in reversed(parts_of(without_thinking(reply))):
        if (tree := tree_of(part)) and any(map(tests_of, test_classes_in(tree))):
            lines = lines_of(part)
            kept = [source_of(node, lines) for node in tree.body if _belongs(node, own_names)]
            code = "\n\n".join(dict.fromkeys(["import unittest", *kept])) + "\n"
            return re.sub(r"(?m)^((?:import|from) .*)\n\n(?=import|from)", "\\1\n", code)
    return None


def _belongs(node: ast.stmt, own_names: set[str]) -> bool:
    if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        return False
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = [alias.name for alias in node.names]
        modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else names
        is_standard = all(one.partition(".")[0] in sys.stdlib_module_names for one in modules)
        return is_standard and modules != ["__future__"]
    return not isinstance(node, ast.Expr) and not supplied(node, "") & own_names


def asserting_functions(tree: ast.AST) -> list[Function]:
    """The functions that assert something, themselves or through the helpers that they call."""
    called_by = {
        function: {ast.unparse(call.func) for call in nodes_in(function, ast.Call)}
        for function in ast.walk(tree)
        if isinstance(function, Function)
    }
    found = list(filter(_asserts_something, called_by))
    for helper in found:  # it grows
        names = {helper.name, f"self.{helper.name}"}
        found += [one for one, called in called_by.items() if called & names and one not in found]
    return found


def _asserts_something(test: Function) -> bool:
    """`assertTrue(True)` and `assertEqual(x, x)` assert nothing."""
    for node in ast.walk(test):
        if isinstance(node, ast.Assert):
            checked = [node.test]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "").startswith("assert"):
            checked = node.args or [node.func]
        else:
            continue
        is_alike = len(checked) == 2 and ast.dump(checked[0]) == ast.dump(checked[1])
        if not is_alike and any(nodes_in(one, ast.Name) for one in checked):
            return True
    return False
