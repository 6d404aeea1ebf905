"""Spare each answer the work of pytest's that is the same every time, or that no test needs."""

from __future__ import annotations

import importlib
import sys
import unittest
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Collection, Iterator


@contextmanager
def _replaced(holder: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(holder, name)
    setattr(holder, name, value)
    try:
        yield
    finally:
        if getattr(holder, name) is value:
            setattr(holder, name, before)


def configure_ahead(words: list[str]) -> None:
    """Register pytest's own plugins, for the next start. That reads nothing of a project's."""
    module: Any = sys.modules["_pytest.config"]
    get_config = module.get_config
    config = get_config(words)
    importlib.import_module("_pytest._argcomplete")  # which parsing would import

    def once(args: list[str], plugins: list[object], **_: Any) -> Any:
        module.get_config = get_config
        kind = type(config.invocation_params)
        config.invocation_params = kind(args=args, plugins=plugins, dir=Path.cwd())
        return config

    module.get_config = once


def find_fixtures_ahead() -> None:
    """Each start would look at every name in pytest's own modules, to find a dozen fixtures."""
    fixtures: Any = sys.modules["_pytest.fixtures"]
    known = {
        module: [name for name in dir(module) if fixtures.getfixturemarker(getattr(module, name))]
        for module in (one for name, one in sys.modules.items() if name.startswith("_pytest."))
    }
    fixtures.dir = lambda one: known[one] if type(one) is ModuleType and one in known else dir(one)


@contextmanager
def only_files(files: Collection[str]) -> Iterator[None]:
    """Since version 8, pytest makes a node for all that stands beside a file and its folders."""
    names = {part for file in files for part in Path(file).absolute().parts}
    scandir = getattr(sys.modules["_pytest.pathlib"], "scandir", None)

    def on_the_way(*arguments: Any, **keywords: Any) -> list[Any]:
        assert scandir is not None
        return [entry for entry in scandir(*arguments, **keywords) if entry.name in names]

    with ExitStack() as stack:
        for module in (sys.modules["_pytest.main"], sys.modules["_pytest.python"]):
            if files and hasattr(module, "scandir"):
                stack.enter_context(_replaced(module, "scandir", on_the_way))
        yield


@contextmanager
def only_methods(collector: Any, names: Collection[str]) -> Iterator[None]:
    """pytest asks `unittest` for the tests of such a class, and calls no hook for them."""
    all_of = unittest.TestLoader.getTestCaseNames

    def wanted_of(*arguments: Any) -> list[str]:
        return [name for name in all_of(*arguments) if name in names]

    with ExitStack() as stack:
        if names and type(collector).__name__ == "UnitTestCase":
            stack.enter_context(_replaced(unittest.TestLoader, "getTestCaseNames", wanted_of))
        yield


def drop_other_parameters(metafunc: Any, wanted: Collection[str]) -> None:
    """All stay unless each wanted id is there, as a project may change its ids later."""
    start = f"{metafunc.definition.nodeid}["
    ids = {test[len(start) : -1] for test in wanted if test.startswith(start)}
    kept = [call for call in metafunc._calls if call.id in ids]
    if ids and ids == {call.id for call in kept}:
        metafunc._calls[:] = kept
