"""The `ast` node types of Python 3.12 to 3.14, with stand-ins where the interpreter lacks them."""

import ast
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def _node_type(name: str, base: type[ast.AST], *fields: str) -> Any:
    native = getattr(ast, name, None)
    if native is not None and native._fields == fields:
        return native
    return type(name, (base,), {"_fields": fields})


TypeAlias = _node_type("TypeAlias", ast.stmt, "name", "type_params", "value")
TypeVar = _node_type("TypeVar", ast.AST, "name", "bound", "default_value")
ParamSpec = _node_type("ParamSpec", ast.AST, "name", "default_value")
TypeVarTuple = _node_type("TypeVarTuple", ast.AST, "name", "default_value")
TemplateStr = _node_type("TemplateStr", ast.expr, "values")
Interpolation = _node_type("Interpolation", ast.expr, "value", "str", "conversion", "format_spec")


def is_string_statement(node: ast.stmt) -> bool:
    return (
        type(node) is ast.Expr
        and type(node.value) is ast.Constant
        and type(node.value.value) is str
    )


def dotted_name(node: ast.expr) -> tuple[str, ...]:
    """`a.b.c` as its parts; empty for any other expression."""
    parts = []
    while type(node) is ast.Attribute:
        parts.append(node.attr)
        node = node.value
    return (node.id, *reversed(parts)) if type(node) is ast.Name else ()


def last_name(node: ast.expr) -> str:
    """`c` for `c` and for `a.b.c`."""
    if type(node) is ast.Name:
        return node.id
    return node.attr if type(node) is ast.Attribute else ""


def blocks_of(node: ast.stmt) -> list[list[ast.stmt]]:
    """The statement lists directly inside a statement, in source order."""
    if type(node) is ast.Match:
        return [case.body for case in node.cases]
    handlers = [handler.body for handler in getattr(node, "handlers", ())]
    blocks = [getattr(node, "body", []), *handlers]
    blocks += [getattr(node, "orelse", []), getattr(node, "finalbody", [])]
    return [block for block in blocks if block]
