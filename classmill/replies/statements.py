"""Choose the top-level statements of a reply that its class needs."""

import ast
from collections.abc import Collection, Iterable

from classmill.problems.code import (
    first_line,
    lines_of,
    source_of,
    statements_of,
    tree_of,
)
from classmill.problems.names import free_names, supplied

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_OF_DEMONSTRATIONS = frozenset(["input", "print", "main", "testmod", "__name__"])


def needed(statements: Iterable[ast.stmt], names: set[str], class_name: str) -> list[ast.stmt]:
    """Those that supply one of the names, or what those need in turn. `names` grows."""
    waiting = {node: supplied(node, class_name) for node in statements}
    order = list(waiting)
    while found := [node for node, own in waiting.items() if own & names or "*" in own]:
        for node in found:
            names |= free_names(node)
            del waiting[node]
    return [node for node in order if node not in waiting]


def without_demonstration(code: str, class_name: str, used: Collection[str]) -> str:
    """Drops what follows the class only to show it off. Other effects, such as an exit, stay."""
    body = statements_of(code)
    own = [n for n, node in enumerate(body) if getattr(node, "name", None) == class_name]
    if not own or not (after := body[own[-1] + 1 :]):
        return code
    names = {class_name, *used}.union(*map(free_names, body[: own[-1] + 1]))
    showing, effects = {class_name, *_OF_DEMONSTRATIONS}, []
    suppliers: list[ast.stmt] = []
    for node in after:
        words = free_names(node) | {getattr(one, "attr", "") for one in ast.walk(node)}
        if isinstance(node, _DEFINITIONS + _ASSIGNMENTS):
            suppliers.append(node)
        elif words & showing:
            if not words & _OF_DEMONSTRATIONS:  # it may yet fill something, as `setattr` does
                suppliers.append(node)
        else:
            effects.append(node)
            names |= free_names(node)
        if words & showing and not isinstance(node, ast.Import | ast.ImportFrom):
            showing |= supplied(node, class_name)
    kept = {*effects, *needed(suppliers, names, class_name)}
    lines = lines_of(code)
    spared = {n for node in (*body[: own[-1] + 1], *kept) for n in _span(node)}
    dropped = {n for node in after if node not in kept for n in _span(node)} - spared
    return "".join(line for n, line in enumerate(lines, 1) if n not in dropped)


def _span(node: ast.stmt) -> range:
    return range(first_line(node), (node.end_lineno or node.lineno) + 1)


def with_helpers(code: str, blocks: list[str], class_name: str, used: Collection[str]) -> str:
    """Puts above the code the imports, constants and helpers that other blocks hold for it."""
    if not blocks or (tree := tree_of(code)) is None:
        return code
    sources = {}
    for block in blocks:
        lines = lines_of(block)
        for node in statements_of(block):
            is_early = isinstance(node, _ASSIGNMENTS) and class_name not in free_names(node)
            if isinstance(node, _DEFINITIONS) or is_early:
                sources[node] = source_of(node, lines) + "\n"
    bound = {name for node in tree.body for name in supplied(node, class_name)}
    # A usage block may import the class from a module that the reply only imagines.
    offered = [node for node in sources if not supplied(node, class_name) & {*bound, "*"}]
    helpers = needed(offered, free_names(tree), class_name)
    helpers += [
        n for n in offered if isinstance(n, ast.ClassDef) and n.name in used and n not in helpers
    ]
    lines = lines_of(code)
    futures = [node for node in tree.body if getattr(node, "module", None) == "__future__"]
    top = (futures[-1].end_lineno or 0) if futures else 0
    return "".join([*lines[:top], *(sources[node] for node in helpers), *lines[top:]])
