"""A cut as someone else might have written it: other private names, and other messages."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from classmill.extract.syntax.nodes import last_name
from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from classmill.problems.code import Function, fields_in, nodes_in

_LOGS = frozenset("debug info warning warn error exception critical log".split())
_COMPLAINS = re.compile(r"(?i)warn|error|fail|raise|abort|exception|invalid")
_PLACEHOLDER = re.compile(r"%%|%(\(\w+\))?[-#+ 0-9.]*[a-zA-Z]")
_REWORDED = "Something else."


def unshown_fields(tree: ast.AST, shown: str) -> set[str]:
    """The attributes that the class sets on itself, and that the prompt does not name."""
    return fields_in(tree, ast.Store, ("self", "cls")) - set(re.findall(r"\w+", shown))


def disguised(code: str, shown: str) -> str:
    """The disguised code, with the same statements and so the same marks. `shown` is the prompt."""
    tree = parse(code)
    private = {name for name in unshown_fields(tree, shown) if re.fullmatch(r"_\w*(?<!__)", name)}
    unshown = (n for n in messages_in(tree) if any(t.strip() not in shown for t in _texts_of(n)))
    messages = {node: _reworded(node) for node in unshown}

    class Disguising(ast.NodeTransformer):
        def visit(self, node: Any) -> Any:
            if node in messages:
                return messages[node]
            if isinstance(node, ast.Attribute) and node.attr in private:
                node.attr += "_renamed"
            elif isinstance(node, ast.Constant) and node.value in private:  # as in `hasattr`
                node.value = f"{node.value!s}_renamed"
            return self.generic_visit(node)

    return unparse(Disguising().visit(tree))


def _reworded(message: ast.expr) -> ast.Constant:
    """Another message, which takes the same `%s` values and shows none of them."""
    text = message.value if isinstance(message, ast.Constant) else ""
    fields = (one for one in _PLACEHOLDER.finditer(str(text)) if one[0] != "%%")
    return ast.Constant(_REWORDED + "".join(f"%{one[1] or ''}.0s" for one in fields))


def messages_in(tree: ast.AST) -> Iterator[ast.expr]:
    """Each text that is raised, warned of or logged, also by way of a variable."""
    for function in (node for node in ast.walk(tree) if isinstance(node, Function)):
        said = list(_said_in(function))
        yield from (node for node, may_be_a_word in said if _is_message(node, may_be_a_word))
        names = {node.id for node, _ in said if isinstance(node, ast.Name)}
        for node in ast.walk(function):
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if getattr(target, "id", "") in names and _is_message(node.value):
                    yield node.value


def _said_in(function: Function) -> Iterator[tuple[ast.expr, bool]]:
    raised = {node.exc for node in nodes_in(function, ast.Raise)}
    for call in nodes_in(function, ast.Call):
        name = last_name(call.func)
        if call in raised or name in _LOGS or _COMPLAINS.search(name):
            yield from ((one, call in raised and not n) for n, one in enumerate(call.args))
            yield from ((keyword.value, False) for keyword in call.keywords)
    yield from ((node.msg, True) for node in nodes_in(function, ast.Assert) if node.msg)


def _is_message(node: ast.expr, may_be_a_word: bool = False) -> bool:
    """One word may be a code or a key, which is no matter of wording."""
    wanted = r"[^\W\d]" if may_be_a_word else r"[^\W\d]\S* | \S*[^\W\d]"
    return any(re.search(wanted, text) for text in _texts_of(node))


def _texts_of(node: ast.expr) -> list[str]:
    """The literal parts of an expression that makes a text."""
    parts: list[ast.expr] = []
    if isinstance(node, ast.Constant):
        return [node.value] if isinstance(node.value, str) else []
    if isinstance(node, ast.JoinedStr):
        parts = node.values
    elif isinstance(node, ast.BinOp):
        parts = [node.left, node.right] if isinstance(node.op, ast.Add) else [node.left]
    elif isinstance(node, ast.IfExp):
        parts = [node.body, node.orelse]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        parts = [node.func.value] if node.func.attr == "format" else []
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "gettext"):
        parts = node.args
    return [text for part in parts for text in _texts_of(part)]
