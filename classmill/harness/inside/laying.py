"""Lay an answer's files over a tree, and remember which of the code there is the answer's."""

from __future__ import annotations

import difflib
import dis
import io
import os
import tokenize
from contextlib import suppress
from types import CodeType
from typing import Collection

from classmill.harness.inside.jobs import Files

IMPORTED = "/tmp/imported"
# It stands in the cut's files, so that it also works in a process that a test starts.
_NOTING = f"__import__('posix').close(__import__('posix').open({IMPORTED!r}, 64))".encode()


class AnswerCode:
    """All code in the cut's files and in new files, and each changed function of another file."""

    def __init__(self) -> None:
        self.lines: dict[str, set[int] | None] = {}  # by file; None for all of them

    def __contains__(self, code: object) -> bool:
        if not isinstance(code, CodeType) or code.co_filename not in self.lines:
            return False
        changed = self.lines[code.co_filename]
        return changed is None or any(line in changed for _, line in dis.findlinestarts(code))


def lay(files: Files, folder: str, cut_paths: Collection[str]) -> AnswerCode:
    written = AnswerCode()
    for path, data in files.items():
        target = os.path.join(folder, path)
        if data is None:
            with suppress(FileNotFoundError):
                os.unlink(target)
            continue
        written.lines[target] = None
        if path not in cut_paths and os.path.exists(target):
            with open(target, "rb") as old:
                written.lines[target] = _changed_lines(old.read(), data)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb") as file:
            file.write(data)
    return written


def _changed_lines(old: bytes, new: bytes) -> set[int]:
    """With their neighbours, so that to take a line out is a change too."""
    matcher = difflib.SequenceMatcher(None, old.splitlines(), new.splitlines())
    changes = (one for one in matcher.get_opcodes() if one[0] != "equal")
    return {line for *_, start, end in changes for line in range(start, end + 2)}


def noting_its_import(data: bytes) -> bytes:
    """The file, made to write `IMPORTED` at its first import or else at its end. No line moves."""
    lines, starts_a_statement = io.BytesIO(data).readlines(), True
    with suppress(SyntaxError, ValueError, tokenize.TokenError):
        for token in tokenize.tokenize(io.BytesIO(data).readline):
            (row, column), word = token.start, token.string
            is_import = starts_a_statement and word in ("import", "from") and not column
            if is_import and "__future__" not in token.line:
                lines[row - 1] = lines[row - 1].replace(
                    word.encode(), _NOTING + b"; " + word.encode(), 1
                )
                return b"".join(lines)
            if word.strip() and token.type not in (tokenize.COMMENT, tokenize.ENCODING):
                starts_a_statement = False
            starts_a_statement |= token.type == tokenize.NEWLINE
    return data + b"\n" + _NOTING + b"\n"
