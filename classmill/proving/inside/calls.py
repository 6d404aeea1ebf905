"""Number each call that comes from outside a class, by its arguments and its object's state."""

from __future__ import annotations

import io
import os
import sys
import zlib
from collections import deque
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, Callable

_MOST_CALLS, _MOST_ITEMS, _MOST_DEPTH, _LONGEST_TEXT, _FRAMES_UP = 60, 30, 4, 5_000, 3
_PLAIN: tuple[Any, ...] = (str, bytes, bytearray, float, complex, type(None), range, slice)
_HOLDERS: tuple[Any, ...] = (list, tuple, set, frozenset, deque, dict)
_SPEAK_FOR_THEMSELVES = ("datetime", "decimal", "fractions", "pathlib", "uuid", "re")


def _shape(value: Any, depth: int) -> str:
    """A text for the value that holds no address, made without running the project's code."""
    kind, parts = type(value), []
    if issubclass(kind, int):
        return hex(int.__index__(value))
    for plain in (one for one in _PLAIN if issubclass(kind, one)):
        return str(plain.__repr__(value)[:_LONGEST_TEXT])
    if kind.__module__ in _SPEAK_FOR_THEMSELVES:
        return repr(value)
    if kind in (io.BytesIO, io.StringIO) and not value.closed:
        return repr(value.getvalue()[:_LONGEST_TEXT])
    if issubclass(kind, (type, FunctionType, ModuleType)):
        return str(value.__name__)
    if depth == _MOST_DEPTH:
        return kind.__name__
    for holder in (one for one in _HOLDERS if issubclass(kind, one)):
        items = dict.items(value) if holder is dict else holder.__iter__(value)
        parts += [_shape(one, depth + 1) for one in islice(items, _MOST_ITEMS)]
    for name, slot in [member for base in kind.__mro__[:-1] for member in vars(base).items()]:
        if type(slot) is MemberDescriptorType or (
            name == "__dict__" and type(slot) is not property
        ):
            with suppress(AttributeError):
                parts.append(_shape(slot.__get__(value), depth + (name != "__dict__")))
    return f"{kind.__name__}({','.join(sorted(parts) if kind in (set, frozenset) else parts)})"


class Noting:
    def __init__(self, mark: Callable[[int], object], first_mark: int, marks: int) -> None:
        self._mark, self._first_mark, self._marks = mark, first_mark, marks
        self._own: set[CodeType] = set()
        self._calls: list[None] = []
        os.register_at_fork(after_in_child=self._calls.clear)  # an import's calls are no test's

    def __call__(self, *arguments: Any) -> None:
        if len(self._calls) >= _MOST_CALLS:
            return
        frame: Any = sys._getframe(1)
        self._own.add(frame.f_code)
        for _ in range(_FRAMES_UP):
            frame = frame and frame.f_back
            if frame and frame.f_code in self._own:
                return
        self._calls.append(None)
        with suppress(Exception):  # as when another thread changes an argument
            text = ",".join(_shape(one, 0) for one in arguments).encode(errors="replace")
            self._mark(self._first_mark + zlib.crc32(text) % self._marks)
