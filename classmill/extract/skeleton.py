"""A class's skeleton: its own text, with each method's body cut down to a docstring and `pass`."""

import ast
from typing import NamedTuple

from classmill.extract.syntax.nodes import Function, blocks_of, is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.extract.text import Line, SourceText, move


class Skeleton(NamedTuple):
    text: str
    units: int
    documented_units: int

    @property
    def doc_tier(self) -> str:
        if self.documented_units == self.units:
            return "full"
        return "partial" if self.documented_units else "none"


def skeleton_of(source: SourceText, node: ast.ClassDef) -> Skeleton:
    lines: list[Line] = []
    units = documented = 0
    next_line = source.first_line(node)
    nonlocals: list[ast.stmt] = []
    pending: list[ast.stmt] = [node]
    while pending:
        statement = pending.pop()
        if isinstance(statement, Function | ast.ClassDef):
            units += 1
            documented += is_string_statement(statement.body[0])
        if isinstance(statement, Function):
            lines += source.code_lines(next_line, statement.lineno - 1)
            lines += header_of(source, statement)
            lines += _stub_body(source, statement)
            next_line = (statement.end_lineno or 0) + 1
        elif type(statement) is ast.Nonlocal:
            nonlocals.append(statement)
        elif hasattr(statement, "body") or type(statement) is ast.Match:
            for block in reversed(blocks_of(statement)):
                pending += reversed(block)
    if nonlocals:
        return _without_nonlocals(source, node, nonlocals)
    if next_line <= (node.end_lineno or 0):
        lines += source.code_lines(next_line, node.end_lineno or 0)
        lines[-1] = (source.tail(node, keep_comment=False), lines[-1][1])
    if lines[0][0][0] in " \t\f":
        return Skeleton(move(lines), units, documented)
    return Skeleton("\n".join([text for text, _ in lines]), units, documented)


def header_of(source: SourceText, node: Function | ast.If) -> list[Line]:
    """A statement's lines from its keyword to its colon, without comments."""
    first = node.body[0]
    body_line = source.first_line(first)
    lines = source.code_lines(node.lineno, body_line - 1)
    if body_line == first.lineno:
        before = source.lines[body_line][: source.column(body_line, first.col_offset)]
        lines.append((before, source.in_string[body_line]))
    while not (last := lines[-1][0].rstrip(" \t\f\\")):
        lines.pop()
    lines[-1] = (last, lines[-1][1])
    return lines


def signature_of(source: SourceText, node: Function) -> str:
    header = header_of(source, node)
    return (header[0][0].lstrip(" \t\f") if len(header) == 1 else move(header))[:-1].rstrip()


def _stub_body(source: SourceText, node: Function) -> list[Line]:
    first = node.body[0]
    if source.starts_its_line(first):
        indent = source.indent(first.lineno)
    else:
        indent = source.indent(node.lineno)
        indent += "\t" if indent.endswith("\t") else "    "
    if not is_string_statement(first):
        return [(indent + "pass", 0)]
    last = first.end_lineno or 0
    lines = source.code_lines(first.lineno, last)
    lines[-1] = (source.lines[last][: source.column(last, first.end_col_offset or 0)], lines[-1][1])
    lines[0] = (indent + lines[0][0][source.column(first.lineno, first.col_offset) :], 0)
    return [*lines, (indent + "pass", 0)]


def _without_nonlocals(source: SourceText, node: ast.ClassDef, found: list[ast.stmt]) -> Skeleton:
    """`nonlocal` in a class body compiles only inside a function, so `pass` takes its place."""
    lines = source.lines.copy()
    for statement in reversed(found):
        first, last = statement.lineno, statement.end_lineno or 0
        before = lines[first][: source.column(first, statement.col_offset)]
        after = lines[last][source.column(last, statement.end_col_offset or 0) :]
        lines[first : last + 1] = [f"{before}pass{after}"]
    rewritten = SourceText("\n".join(lines[1:]))
    for candidate in ast.walk(parse(rewritten.text)):
        if type(candidate) is ast.ClassDef and candidate.lineno == node.lineno:
            return skeleton_of(rewritten, candidate)
    raise AssertionError("the class starts above the lines that changed")
