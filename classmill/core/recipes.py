"""A user's repair of one repository's environment. It holds data, and never a command."""

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from classmill.core.errors import UsageError

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.A)
# The sandbox sets these, or they would choose other code than the tree's.
_RESERVED = re.compile(r"PATH|HOME|TMPDIR|PYTHON(?:PATH|HOME|HASHSEED|STARTUP)|PYTEST_\w+|LD_\w+")


@dataclass(frozen=True)
class EnvironmentRecipe:
    python: str = ""
    install: list[str] = field(default_factory=list)  # folders of the tree, each with its slash
    packages: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)  # its files and folders
    env: dict[str, str] = field(default_factory=dict)


def may_be_set(variable: str) -> bool:
    return bool(_VARIABLE.fullmatch(variable)) and not _RESERVED.fullmatch(variable)


def recipes_in(text: str) -> dict[str, EnvironmentRecipe]:
    """The setting `recipes`, by the repository as the user has written it."""
    return {name: EnvironmentRecipe(**own) for name, own in json.loads(text or "{}").items()}


def as_setting(table: Any, origin: str) -> str:
    """Checks the table `recipes`, or its JSON, and gives it as JSON."""
    try:
        table = json.loads(table or "{}") if isinstance(table, str) else table
    except ValueError:
        table = None
    if not isinstance(table, dict) or not all(isinstance(one, dict) for one in table.values()):
        raise UsageError(f'{origin}: start each recipe with a line such as [recipes."owner/name"].')
    found = {}
    for name, own in table.items():
        try:
            found[name.strip()] = asdict(_recipe_of({k.lower(): v for k, v in own.items()}))
        except ValueError as error:
            raise UsageError(f"{origin}, for {name}: {error}.") from None
    return json.dumps(found) if found else ""


def _recipe_of(table: Mapping[str, Any]) -> EnvironmentRecipe:
    keys = [one.name for one in fields(EnvironmentRecipe)]
    if unknown := [key for key in table if key not in keys]:
        raise ValueError(f"a recipe has no key {unknown[0]!r}. Its keys are {', '.join(keys)}")
    python = table.get("python", "")
    if not isinstance(python, str) or not re.fullmatch(r"(?:3\.\d+)?", python.strip()):
        raise ValueError(f'write python as "3.12", in quotes, and not as {python!r}')
    install, tests = ([_path(one) for one in _texts(table, key)] for key in ("install", "tests"))
    packages = list(map(_package, _texts(table, "packages")))
    folders = [one and f"{one}/" for one in install]
    return EnvironmentRecipe(python.strip(), folders, packages, tests, _variables(table))


def _texts(table: Mapping[str, Any], key: str) -> list[str]:
    listed = [value] if isinstance(value := table.get(key, []), str) else value
    if not isinstance(listed, list) or not all(isinstance(one, str) for one in listed):
        raise ValueError(f"{key} must be a list of texts in quotes")
    return [one.strip() for one in listed]


def _path(text: str) -> str:
    path = posixpath.normpath(text.replace("\\", "/"))
    if path.startswith("/") or path.partition("/")[0] == "..":
        raise ValueError(f"{text!r} is not inside the repository")
    return "" if path == "." else path


def _package(text: str) -> str:
    try:
        if not Requirement(text).url:
            return text
    except InvalidRequirement:
        pass
    raise ValueError(f"{text!r} is not a package of an index, such as 'coverage>=7'")


def _variables(table: Mapping[str, Any]) -> dict[str, str]:
    if not isinstance(given := table.get("env", {}), dict):
        raise ValueError('write env as a table, such as { APP_MODE = "test" }')
    for name, value in given.items():
        if not may_be_set(name):
            raise ValueError(f"env cannot set {name}")
        if not isinstance(value, str | int) or "\0" in str(value):
            raise ValueError(f"the value of {name} must be a text in quotes")
    return {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
