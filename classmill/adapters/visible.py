"""Take the tests that an agent may not see out of a file of tests."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection

from classmill.problems.code import Function, lines_of, nodes_in, tree_of
from classmill.problems.inside.places import first_line, module_level
from classmill.problems.names import supplied

_HELPERS = (ast.Assign, ast.AnnAssign, ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "orelse", "finalbody")


def with_only(
    text: str,
    stays: Callable[[str, Function], bool],
    wanted: Collection[str] = (),
    other_names: Collection[str] = (),
) -> tuple[str, int]:
    """The text, and how many tests it still has. `stays` is given a test's class, if it has one.

    A table or helper goes with the last that names it, unless it is `wanted` elsewhere. Tests are
    the functions named test, and those of the `other_names`.
    """
    if (tree := tree_of(text)) is None:
        return "", 0
    holders = [tree, *nodes_in(tree, ast.ClassDef)]
    members = [
        (getattr(holder, "name", ""), node) for holder in holders for node in module_level(holder)
    ]
    tests = {
        node: stays(holder, node)
        for holder, node in members
        if isinstance(node, Function) and (node.name.startswith("test") or node.name in other_names)
    }
    lines = lines_of(text)

    def words_of(node: ast.stmt) -> Counter[str]:
        return Counter(re.findall(r"\w+", "".join(lines[first_line(node) - 1 : node.end_lineno])))

    helpers = {n: words_of(n) for _, n in members if isinstance(n, _HELPERS) and n not in tests}
    everything, taken, gone = Counter(re.findall(r"\w+", text)), Counter[str](), set[ast.stmt]()
    going: list[ast.stmt] = [node for node, is_staying in tests.items() if not is_staying]
    while going:
        gone.update(going)
        for node in going:
            taken.update(words_of(node))
        going = [
            node
            for node, own in helpers.items()
            if node not in gone and "autouse" not in own and supplied(node, "")
            if all(
                taken[n] and everything[n] - taken[n] <= own[n] and n not in wanted
                for n in supplied(node, "")
            )
        ]
    return re.sub(r"\n{4,}", "\n\n\n", _without(lines, gone, tree)), sum(tests.values())


def _without(lines: list[str], gone: set[ast.stmt], tree: ast.Module) -> str:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        pending += (
            one
            for one in ast.iter_child_nodes(node)
            if one not in gone and not isinstance(one, ast.expr)
        )
        for block in filter(None, (getattr(node, name, None) for name in _BLOCKS)):
            for one in gone.intersection(block):
                span = slice(first_line(one) - 1, one.end_lineno)
                lines[span] = [""] * len(lines[span])
            if node is not tree and gone.issuperset(block):
                lines[first_line(block[0]) - 1] = " " * block[0].col_offset + "pass\n"
    return "".join(lines)
