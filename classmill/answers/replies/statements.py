"""Choose the top-level statements that supply some names."""

import ast
from collections.abc import Iterable

from classmill.problems.names import free_names, supplied


def needed(statements: Iterable[ast.stmt], names: set[str], class_name: str) -> list[ast.stmt]:
    """Those that supply one of the names, or what those need in turn. `names` grows."""
    waiting = {node: supplied(node, class_name) for node in statements}
    order = list(waiting)
    while found := [node for node, own in waiting.items() if own & names or "*" in own]:
        for node in found:
            names |= free_names(node)
            del waiting[node]
    return [node for node in order if node not in waiting]
