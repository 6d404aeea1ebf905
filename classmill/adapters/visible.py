"""Take the tests that an agent may not see out of a file of tests."""

import ast
import re
from collections.abc import Callable, Collection

from classmill.problems.code import Function, first_line, lines_of, nodes_in, tree_of
from classmill.problems.names import supplied

_HELPERS = (ast.Assign, ast.AnnAssign, ast.FunctionDef, ast.AsyncFunctionDef)


def with_only(
    text: str, stays: Callable[[str, Function], bool], wanted: Collection[str]
) -> tuple[str, int]:
    """The text, and how many tests it still has. `stays` is given a test's class, if it has one.

    A table or helper goes with the last test that names it, unless it is `wanted` elsewhere.
    """
    if (tree := tree_of(text)) is None:
        return "", 0
    holders: list[ast.Module | ast.ClassDef] = [tree, *nodes_in(tree, ast.ClassDef)]
    tests = [
        (h, n)
        for h in holders
        for n in h.body
        if isinstance(n, Function) and n.name.startswith("test")
    ]
    gone: list[ast.stmt] = [n for h, n in tests if not stays(getattr(h, "name", ""), n)]
    left, lines = len(tests) - len(gone), lines_of(text)

    def words_of(node: ast.stmt) -> set[str]:
        return set(re.findall(r"\w+", "".join(lines[first_line(node) - 1 : node.end_lineno])))

    orphaned = set[str]().union(*map(words_of, gone)) - set(wanted)
    helpers = [
        n
        for n in tree.body
        if isinstance(n, _HELPERS) and n not in gone and "autouse" not in words_of(n)
    ]
    rest = lines_of(_without(lines, gone, holders, keeps_lines=True))
    for node in (one for one in helpers if supplied(one, "") and supplied(one, "") <= orphaned):
        others = "".join(rest[: first_line(node) - 1] + rest[node.end_lineno :])
        if not any(re.search(rf"\b{name}\b", others) for name in supplied(node, "")):
            gone.append(node)
    return re.sub(r"\n{4,}", "\n\n\n", _without(lines, gone, holders, False)), left


def _without(
    lines: list[str],
    gone: list[ast.stmt],
    holders: list[ast.Module | ast.ClassDef],
    keeps_lines: bool,
) -> str:
    lines, removed = lines.copy(), set(gone)
    for node in gone:
        for number in range(first_line(node) - 1, node.end_lineno or 0):
            lines[number] = "\n" * keeps_lines
    for holder in holders[1:]:
        is_inside = any(
            first_line(n) <= holder.body[0].lineno <= (n.end_lineno or 0)
            for n in removed - set(holder.body)
        )
        if removed.issuperset(holder.body) and not is_inside:
            lines[first_line(holder.body[0]) - 1] = " " * holder.body[0].col_offset + "pass\n"
    return "".join(lines)
