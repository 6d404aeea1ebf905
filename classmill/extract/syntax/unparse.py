"""`ast.unparse` for Python up to 3.14. An older interpreter's own drops what it does not know."""

import ast
import copy
import json
from typing import Any

from classmill.extract.syntax import nodes

_WRITTEN_HERE = (nodes.TypeAlias, nodes.TemplateStr)


def unparse(tree: ast.AST) -> str:
    if any(_is_newer(node) for node in ast.walk(tree)):
        tree = _Lowering().visit(copy.deepcopy(tree))
    return ast.unparse(tree)


def _is_newer(node: ast.AST) -> bool:
    if type(node) is ast.JoinedStr:
        try:
            ast.unparse(node)
        except ValueError:  # as for a backslash in a field
            return True
    return isinstance(node, _WRITTEN_HERE) or bool(getattr(node, "type_params", None))


class _Lowering(ast.NodeTransformer):
    """Each newer construct becomes part of a name, which is written as it stands."""

    def visit(self, node: Any) -> Any:
        if not _is_newer(node):
            return self.generic_visit(node)
        if isinstance(node, ast.JoinedStr | nodes.TemplateStr):
            return ast.Name(f'{"f" if type(node) is ast.JoinedStr else "t"}"{_inside(node)}"')
        parameters = f"[{', '.join(map(_parameter, node.type_params))}]" * bool(node.type_params)
        if isinstance(node, nodes.TypeAlias):
            return ast.Expr(ast.Name(f"type {node.name.id}{parameters} = {unparse(node.value)}"))
        node.name, node.type_params = node.name + parameters, []
        return self.generic_visit(node)


def _parameter(node: Any) -> str:
    text = {"TypeVarTuple": "*", "ParamSpec": "**"}.get(type(node).__name__, "") + node.name
    for field, sign in ("bound", ": "), ("default_value", " = "):
        text += sign + unparse(value) if (value := getattr(node, field, None)) else ""
    return str(text)


def _inside(string: Any) -> str:
    parts = []
    for part in string.values:
        if isinstance(part, ast.Constant):
            text = json.dumps(part.value, ensure_ascii=False)[1:-1]
            parts.append(text.replace("{", "{{").replace("}", "}}"))
        else:
            conversion = "" if part.conversion < 0 else f"!{chr(part.conversion)}"
            spec = f":{_inside(part.format_spec)}" if part.format_spec else ""
            parts.append(f"{{({unparse(part.value)}){conversion}{spec}}}")
    return "".join(parts)
