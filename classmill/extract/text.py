"""A file's lines, and how to cut code out of them without touching the inside of a string."""

import ast
from collections.abc import Iterable

from classmill.extract.syntax.literals import remarkable_spans

_INDENT = " \t\f"

# A line's text, and whether it begins inside a string literal.
Line = tuple[str, int]


class SourceText:
    """Lists here are indexed by line number, from 1. Only LF ends a line."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = ["", *text.split("\n")]
        self.in_string = bytearray(len(self.lines))
        self.comment_columns: dict[int, int] = {}
        self._prose_lines = 0
        line, offset = 1, 0
        for start, end, literal in remarkable_spans(text):
            line += text.count("\n", offset, start)
            offset = start
            if literal is None:
                self.comment_columns[line] = len(self.lines[line]) - (end - start)
                continue
            if breaks := text.count("\n", start, end):
                self.in_string[line + 1 : line + 1 + breaks] = b"\1" * breaks
            if literal.parts is None and self._looks_like_docstring(line, start, end):
                self._prose_lines += _count_filled(self.lines[line : line + breaks + 1])

    def _looks_like_docstring(self, line: int, start: int, end: int) -> bool:
        """A triple-quoted string that has its lines to itself and does not follow a bracket."""
        column = len(self.indent(line))
        return (
            (start == column or self.text[start - column - 1] == "\n")
            and self.text[end : end + 1] in "\n"
            and not self.lines[line - 1].endswith(("(", "[", ",", "\\"))
        )

    def count_code_and_comments(self) -> tuple[int, int]:
        """Lines of code, and lines with a comment or a triple-quoted docstring."""
        comments = self.comment_columns
        only_comment = sum([not self.lines[n][:column].strip() for n, column in comments.items()])
        code = _count_filled(self.lines) - self._prose_lines - only_comment
        return code, self._prose_lines + len(comments)

    def column(self, line: int, byte_offset: int) -> int:
        text = self.lines[line]
        return byte_offset if text.isascii() else len(text.encode()[:byte_offset].decode())

    def indent(self, line: int) -> str:
        return indent_of(self.lines[line])

    def starts_its_line(self, node: ast.stmt) -> bool:
        """Whether nothing but indentation comes before the statement on its logical line."""
        line = node.lineno
        if self.lines[line][: node.col_offset].strip(_INDENT):
            return False
        return not self.is_continued(line - 1)

    def is_continued(self, line: int) -> bool:
        return self.lines[line].endswith("\\") and line not in self.comment_columns

    def first_line(self, node: ast.stmt) -> int:
        """The line on which the statement starts, decorators included."""
        decorators = getattr(node, "decorator_list", None)
        if not decorators:
            return node.lineno
        line: int = decorators[0].lineno
        while not self.lines[line].lstrip(_INDENT).startswith("@"):
            line -= 1
        return line

    def without_comment(self, line: int) -> str:
        column = self.comment_columns.get(line)
        return self.lines[line] if column is None else self.lines[line][:column].rstrip(_INDENT)

    def code_lines(self, first: int, last: int) -> list[Line]:
        """Those lines with their comments dropped."""
        kept = []
        for line in range(first, last + 1):
            text = self.lines[line]
            if line in self.comment_columns:
                text = self.without_comment(line)
                if not text and not self.is_continued(line - 1):
                    continue
            kept.append((text, self.in_string[line]))
        return kept

    def tail(self, node: ast.stmt, keep_comment: bool) -> str:
        """The last line of a compound statement, less a backslash that continues into nothing."""
        line = node.end_lineno or 0
        if self.is_continued(line):
            return self.lines[line][:-1].rstrip(_INDENT)
        return self.lines[line] if keep_comment else self.without_comment(line)

    def statement(self, node: ast.stmt, indent: str = "") -> str:
        """The statement as written, moved to the given indentation."""
        first, last = self.first_line(node), node.end_lineno or 0
        lines = self.lines[first : last + 1]
        if hasattr(node, "body") or type(node) is ast.Match:
            lines[-1] = self.tail(node, keep_comment=True)
        else:
            lines[-1] = lines[-1][: self.column(last, node.end_col_offset or 0)]
            lines[0] = self.indent(first) + lines[0][self.column(first, node.col_offset) :]
        if not indent and lines[0][0] not in _INDENT:
            return "\n".join(lines)
        return move(zip(lines, self.in_string[first : last + 1], strict=True), indent)


def move(lines: Iterable[Line], indent: str = "") -> str:
    """Join the lines, with the first one's indentation replaced by `indent` in all of them."""
    lines = list(lines)
    old = indent_of(lines[0][0])
    is_plain = "\f" not in old and "\t" not in old + indent
    moved = []
    for text, in_string in lines:
        if in_string:
            moved.append(text)
            continue
        own = indent_of(text)
        if is_plain and "\t" not in own and "\f" not in own:
            moved.append(indent + text[min(len(own), len(old)) :] if text else text)
        else:
            return _move_mixed(lines, indent)
    return "\n".join(moved)


def _move_mixed(lines: list[Line], indent: str) -> str:
    """The same where tabs or form feeds indent. Tabs stay unless that would break the blocks."""
    split = []
    for text, in_string in lines:
        own = "" if in_string else indent_of(text)
        # Python counts indentation from the last form feed.
        split.append((own.rpartition("\f")[2], text[len(own) :], in_string))
    old = split[0][0]
    owns = [own for own, code, in_string in split if code and not in_string and code[0] != "#"]
    width = len(old.expandtabs())
    deeper = [own for own in owns if len(own.expandtabs()) >= width]
    # Tab stops move with the text, which is harmless while no space comes before a tab.
    if not all(own.startswith(old) and " \t" not in indent + own[len(old) :] for own in deeper):
        old = old.expandtabs()
        split = [(own.expandtabs(), code, in_string) for own, code, in_string in split]
    return "\n".join(
        code if in_string else (indent if code else "") + own[len(old) :] + code
        for own, code, in_string in split
    )


def _count_filled(lines: list[str]) -> int:
    return len(lines) - lines.count("") - sum(map(str.isspace, lines))


def indent_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip(_INDENT))]
