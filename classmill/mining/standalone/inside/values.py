"""Write a value as an expression that makes it again."""

from __future__ import annotations

import collections
import datetime
import decimal
import enum
import fractions
import re
import sys
import sysconfig
from pathlib import PurePosixPath
from typing import Any

_PLAIN = (type(None), bool, int, str, bytes, type(Ellipsis))
_BY_REPR = (decimal.Decimal, fractions.Fraction, PurePosixPath)
_TIMES = (datetime.date, datetime.time, datetime.datetime, datetime.timedelta, datetime.timezone)
_MOST_ITEMS, _MOST_DEPTH, _MOST_CHARACTERS = 100, 6, 2_000
_LIBRARY = sysconfig.get_path("stdlib")


class Unwritable(Exception):
    pass


def _is_standard(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or _LIBRARY
    is_installed = "site-packages" in file or "dist-packages" in file
    return module in sys.modules and file.startswith(_LIBRARY) and not is_installed


class Writer:
    """`os.path` is written `os_.path`: a test's imports must not replace its class's."""

    def __init__(self, module: str) -> None:
        self.module = module  # whose names need no import

    def write(self, value: Any) -> str:
        text = self.expression(value, 0)
        if len(text) > _MOST_CHARACTERS:
            raise Unwritable
        return text

    def other(self, value: Any, depth: int) -> str:  # noqa: ARG002
        raise Unwritable

    def named(self, value: Any) -> str | None:
        """A class or function that can be reached by its name."""
        module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if module is None and hasattr(value, "__objclass__"):
            module = value.__objclass__.__module__
        if not isinstance(module, str) or not isinstance(name, str) or "<" in name:
            return None
        module = module if module == self.module else module.lstrip("_")
        found = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is not value:
            return None
        if module in ("builtins", self.module):
            return name
        return f"{module.replace('.', '__')}_.{name}" if _is_standard(module) else None

    def expression(self, value: Any, depth: int) -> str:
        kind = type(value)
        if depth > _MOST_DEPTH or (kind in (str, bytes) and len(value) > _MOST_CHARACTERS):
            raise Unwritable
        if kind in _PLAIN:
            if kind is int and value.bit_length() > _MOST_CHARACTERS:
                raise Unwritable
            return repr(value)
        if kind in (float, complex):
            return repr(value) if value - value == 0 else f"{kind.__name__}({repr(value)!r})"
        if kind in (list, tuple, set, frozenset, dict):
            return self.container(value, depth)
        if kind in (collections.OrderedDict, collections.Counter):
            return f"{self.named(kind)}({self.container(dict(value), depth)})"
        if kind is collections.deque:
            return f"collections_.deque({self.container(list(value), depth)}, {value.maxlen})"
        if kind is collections.defaultdict:
            factory = self.expression(value.default_factory, depth + 1)
            return f"collections_.defaultdict({factory}, {self.container(dict(value), depth)})"
        if kind in (range, slice):
            parts = (self.expression(n, depth + 1) for n in (value.start, value.stop, value.step))
            return f"{kind.__name__}({', '.join(parts)})"
        if kind is bytearray:
            return f"bytearray({self.expression(bytes(value), depth)})"
        if kind in _BY_REPR:
            return f"{kind.__module__.partition('.')[0]}_.{value!r}"
        if kind in _TIMES and type(getattr(value, "tzinfo", None)) in (type(None), _TIMES[-1]):
            return repr(value).replace("datetime.", "datetime_.")
        if kind is re.Pattern:
            return f"re_.compile({self.expression(value.pattern, depth)}, {value.flags})"
        if isinstance(value, enum.Enum) and self.named(kind) and str(value.name).isidentifier():
            return f"{self.named(kind)}.{value.name}"
        return (self.named(value) if callable(value) else None) or self.other(value, depth)

    def container(self, value: Any, depth: int) -> str:
        if len(value) > _MOST_ITEMS:
            raise Unwritable
        items = [self.expression(item, depth + 1) for item in value]
        if isinstance(value, dict):
            values = (self.expression(one, depth + 1) for one in value.values())
            return "{" + ", ".join(f"{key}: {one}" for key, one in zip(items, values)) + "}"
        if isinstance(value, list):
            return f"[{', '.join(items)}]"
        if isinstance(value, tuple):
            return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
        text = "{" + ", ".join(sorted(items)) + "}" if items else ""
        return text if items and isinstance(value, set) else f"{type(value).__name__}({text})"
