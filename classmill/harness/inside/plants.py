"""Find an answer's code where it has been put into a library, to be run in that library's place."""

from __future__ import annotations

import re
import sys
from itertools import chain
from types import FunctionType, MethodType
from typing import Any, Container, Iterable, Iterator

# The search takes as long as a few tests, so code that sets nothing but its own fields is spared.
_MAY_PLANT = re.compile(
    rb"(?m)(?:^|[\s;:,])(?!self\.\w+\s*=)[\w.()\[\]'\"]+\.\w+\s*=(?!=)"
    rb"|setattr|patch|__dict__|vars\(|\.register\(|\b(?:exec|eval)\("
)
_OF_TESTS = re.compile(r"(?:^|\.)(?:tests?|conftest)(?:\.|$)")
_WRAPPERS = {id(kind): "__func__" for kind in (staticmethod, classmethod, MethodType)}
_WRAPPERS[id(property)] = "fget"


def may_plant(files: Iterable[bytes | None]) -> bool:
    return any(_MAY_PLANT.search(data or b"") for data in files)


def planted_in(written: Container[object], own: str, plugins: Iterable[Any] = ()) -> Iterator[str]:
    """The names of the modules from outside the folder `own` that hold it, or whose classes do."""
    spaces = {name: getattr(one, "__dict__", {}) for name, one in list(sys.modules.items())}
    for name, space in spaces.items():
        if space.get("__spec__") is None and _OF_TESTS.search(name):
            yield name  # a counterfeit
        if str(space.get("__file__")).startswith(own) or "__spec__" not in space:
            continue
        classes = [one for one in space.values() if issubclass(type(one), type)]
        inner = (vars(one).values() for one in classes if vars(one).get("__module__") == name)
        if _holds(chain(space.values(), *inner), written, own):
            yield name
    spaces_of = (vars(one if isinstance(one, type) else type(one)) for one in plugins)
    hooks = (one for space in spaces_of for key, one in space.items() if key.startswith("pytest_"))
    if _holds(hooks, written, own):
        yield "pytest's plugins"


def _holds(values: Iterable[Any], written: Container[object], own: str) -> bool:
    """A mock counts too, as it needs no code of the answer to do its work."""
    mock: Any = getattr(sys.modules.get("unittest.mock"), "NonCallableMock", ())
    for one in values:
        wrapped = _WRAPPERS.get(id(type(one)))
        function = getattr(one, wrapped) if wrapped else one
        if type(function) is FunctionType:
            file = function.__globals__.get("__file__")
            if isinstance(file, str) and file.startswith(own) and function.__code__ in written:
                return True
        elif issubclass(type(function), mock):
            return True
    return False
