"""Find class statements by their lines, so that code without classes is never walked."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from classmill.extract.syntax.nodes import Definition, blocks_of

# A class statement is always the first thing on its line.
_CLASS_LINE = re.compile(r"\n[ \t\f]*class\b")
_LINE = attrgetter("lineno")


def class_paths(tree: ast.Module, text: str) -> Iterator[list[Definition]]:
    """For each class in source order: the definitions around it, outermost first, then itself."""
    text, line, offset = "\n" + text, 0, 0
    for found in _CLASS_LINE.finditer(text):
        line += text.count("\n", offset, found.end())
        offset = found.end()
        path = definitions_at(tree, line)
        if path and type(path[-1]) is ast.ClassDef and path[-1].lineno == line:
            yield path


def definitions_at(tree: ast.Module, line: int) -> list[Definition]:
    path: list[Definition] = []
    body = tree.body
    while (position := bisect_right(body, line, key=_LINE)) > 0:
        node: Any = body[position - 1]
        if node.end_lineno < line:
            break
        if isinstance(node, Definition):
            path.append(node)
            body = node.body
        else:
            body = next((b for b in reversed(blocks_of(node)) if b[0].lineno <= line), [])
    return path
