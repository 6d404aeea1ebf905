"""From places in a class's syntax tree to edits of its text."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from classmill.harness.base import Edit
from classmill.problems.code import lines_of


class Editor:
    def __init__(self, code: str) -> None:
        self._code, self._lines = code, lines_of(code)
        self._starts = [0, *accumulate(map(len, self._lines))]

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def replace(self, first: Any, text: str, last: Any = None) -> Edit:
        """The edit that replaces one node, or the statements from `first` to `last`."""
        last, start = last or first, self._offset(first.lineno, first.col_offset)
        for decorator in getattr(first, "decorator_list", ())[:1]:
            start = self._code.rindex("@", 0, self._offset(decorator.lineno, decorator.col_offset))
        return Edit(start, self._offset(last.end_lineno, last.end_col_offset), text)

    def before(self, statement: Any, text: str) -> Edit:
        """The edit that puts a simple statement before that one, in the same block."""
        start = self.replace(statement, "").start
        indent = self._code[self._code.rfind("\n", 0, start) + 1 : start]
        return Edit(start, start, f"{text}; " if indent.strip() else f"{text}\n{indent}")

    def together(self, edits: Iterable[Edit]) -> Edit:
        ordered = sorted(edits)
        end, parts = ordered[0].start, []
        for edit in ordered:
            parts += [self._code[end : edit.start], edit.text]
            end = edit.end
        return Edit(ordered[0].start, end, "".join(parts))
