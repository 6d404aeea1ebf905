"""Find a definition in a file by its name, and put other text in its place."""

from __future__ import annotations

import ast
import re
from typing import Iterator, Mapping

from classmill.core.inside.tagging import Message

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BOM = "\ufeff".encode()


class Place(Message):
    """Where a hole is, in terms that hold however an answer has changed its file."""

    path: str
    name: str
    position: int  # among the definitions of that name, as under `if` and `else`
    stub: bytes

    @property
    def absence(self) -> str:
        is_class = re.search(rb"(?m)^class ", self.stub)
        return f"there is no {'class' if is_class else 'function'} {self.name}"

    def node_in(self, module: ast.AST) -> ast.stmt | None:
        found = definitions_named(module, self.name)
        return found[min(self.position, len(found) - 1)] if found else None


def first_line(node: ast.stmt) -> int:
    return min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))


def module_level(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement that is in no class or function, even one that may never run."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, (*DEFINITIONS, ast.expr)):
            yield from module_level(child)


def definitions_named(holder: ast.AST, name: str) -> list[ast.stmt]:
    """`name` is qualified, as in `Stock.add`."""
    first, _, rest = name.partition(".")
    own = [one for one in module_level(holder) if getattr(one, "name", None) == first]
    return [inner for one in own for inner in definitions_named(one, rest)] if rest else own


def replaced(data: bytes, texts: Mapping[ast.stmt, bytes]) -> bytes:
    """The file, with each text in place of its statement's lines. Every other byte stays."""
    bom = _BOM if data.startswith(_BOM) else b""
    lines = data[len(bom) :].splitlines(keepends=True)
    for node in sorted(texts, key=lambda one: (first_line(one), one.end_lineno), reverse=True):
        lines[first_line(node) - 1 : node.end_lineno] = [texts[node]]
    return bom + b"".join(lines)
