"""The names that a statement reads, and those that it supplies."""

import ast
from collections.abc import Iterator

from classmill.problems.code import Function, bound_name


def free_names(node: ast.AST) -> set[str]:
    """What it reads, less the parameters and variables of the functions in it."""
    names: set[str] = set()
    pending = [node]
    while pending:
        one = pending.pop()
        if isinstance(one, Function):
            inside = list(ast.walk(one))
            own = {n.arg for n in inside if isinstance(n, ast.arg)}
            own |= {n.id for n in inside if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
            own -= {name for n in inside if isinstance(n, ast.Global) for name in n.names}
            names |= {n.id for n in inside if isinstance(n, ast.Name)} - own
            pending += [*one.decorator_list, one.args]
        elif isinstance(one, ast.Name) and type(one.ctx) is ast.Load:
            names.add(one.id)
        else:
            pending += ast.iter_child_nodes(one)
    return names


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def supplied(statement: ast.stmt, class_name: str) -> set[str]:
    """The names that it binds or fills. Calling the class is using it, and not filling it."""
    names: set[str | None] = set()
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
            continue
        if isinstance(node, ast.comprehension):  # its variables are its own
            continue
        if isinstance(node, ast.alias):
            names.add(bound_name(node))
        elif type(getattr(node, "ctx", None)) is ast.Store:
            names.add(_root(node))
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            if _root(call.func) == "setattr" and call.args:
                names.add(_root(call.args[0]))
            elif isinstance(call.func, ast.Attribute) and _root(call.func) != class_name:
                names.add(_root(call.func))
        pending += ast.iter_child_nodes(node)
    return set(filter(None, names))


def at_import(node: ast.AST) -> Iterator[ast.AST]:
    """All of it but the bodies of its functions."""
    pending = [node]
    while pending:
        yield (one := pending.pop())
        body = one.body if isinstance(one, Function) else getattr(one, "body", None)
        is_later = isinstance(one, Function | ast.Lambda)
        skipped = set(body if isinstance(body, list) else [body]) if is_later else ()
        pending += (child for child in ast.iter_child_nodes(one) if child not in skipped)


def read_at_import(node: ast.AST) -> set[str]:
    return {n.id for n in at_import(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}
