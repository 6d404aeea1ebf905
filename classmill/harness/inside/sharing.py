"""Keep the tests' names apart from the answer's, and yet let both behave as one module."""

from __future__ import annotations

import builtins
import os
import sys
from typing import Any, Collection

TESTS_ON_DISK = "tests_of_the_answer.py"
_FIXTURES = ("setUpModule", "tearDownModule")
_IMPORTABLE = """\
for _path in {paths!r}:
    with open(_path, encoding="utf-8") as _file:
        exec(compile(_file.read(), _path, "exec", {flags}, True))
"""


def names_for_tests(own: dict[str, Any], defined: Collection[str]) -> dict[str, Any]:
    """An import of theirs cannot replace the answer's. Only what is `defined` hides a builtin."""
    hidden = set(vars(builtins)).difference(defined)
    shown = {name: value for name, value in own.items() if name not in hidden}
    return {**shown, "__name__": own["__name__"]}


def publish(names: dict[str, Any], own: dict[str, Any]) -> None:
    """`unittest` and `pickle` look the tests' functions and classes up in the module."""
    for name, value in list(names.items()):
        is_theirs = callable(value) and getattr(value, "__module__", None) == own["__name__"]
        if name in _FIXTURES or (is_theirs and name not in own and not hasattr(builtins, name)):
            own[name] = value


def make_importable(name: str, parts: dict[str, str], flags: int) -> None:
    """For a process that is spawned. `parts` maps the names of files to their code."""
    folder = os.path.join(os.environ["TMPDIR"], "importable")
    os.makedirs(folder, exist_ok=True)
    paths = {os.path.join(folder, file): code for file, code in parts.items()}
    module = _IMPORTABLE.format(paths=list(paths), flags=flags)
    for path, code in {**paths, os.path.join(folder, f"{name}.py"): module}.items():
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(code)
    sys.path.append(folder)


def starts_processes(*codes: str) -> bool:
    return any(word in code for code in codes for word in ("multiprocess", "concurrent", "joblib"))
