"""Read the files in which a project describes itself. A damaged one counts as empty."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from classmill.core.errors import UnreadableFileError
from classmill.core.textfiles import text_of
from classmill.extract.syntax.parse import parse

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(?:\{tox(?:inidir|_root)\}/)?(\S+)")
_MOST_INCLUDES = 50


def table_at(path: str, start: Any) -> dict[str, Any]:
    for name in path.split("."):
        start = start.get(name) if isinstance(start, dict) else None
    return start if isinstance(start, dict) else {}


def texts_in(value: Any) -> list[str]:
    return [one for one in value if isinstance(one, str)] if isinstance(value, list) else []


def ini_of(text: str) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return parser


class ProjectFiles:
    def __init__(self, files: Mapping[str, bytes], root: str) -> None:
        """`root` is the project's folder in the tree, with its slash."""
        self._files, self.root = files, root
        self.pyproject = self.toml("pyproject.toml")

    def paths(self) -> list[str]:
        return [one.removeprefix(self.root) for one in self._files if one.startswith(self.root)]

    def text(self, path: str) -> str:
        return text_of(self._files.get(posixpath.normpath(self.root + path), b"")) or ""

    def toml(self, path: str) -> dict[str, Any]:
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(self.text(path))
        return {}

    def table(self, path: str) -> dict[str, Any]:
        return table_at(path, self.pyproject)

    def in_setup(self, section: str, keyword: str) -> list[str]:
        """The texts that setup.cfg gives it, and those in that argument in setup.py."""
        stated = ini_of(self.text("setup.cfg")).get(section, keyword, fallback="")
        try:
            nodes = list(ast.walk(parse(self.text("setup.py"))))
        except UnreadableFileError:
            nodes = []
        calls = (n for n in nodes if isinstance(n, ast.Call) and "setup" in ast.unparse(n.func))
        values = [one.value for call in calls for one in call.keywords if one.arg == keyword]
        names = {n.id for value in values for n in ast.walk(value) if isinstance(n, ast.Name)}
        assignments = (n for n in nodes if isinstance(n, ast.Assign))
        values += [n.value for n in assignments if ast.unparse(n.targets[0]) in names]
        parts = (one for value in values for one in getattr(value, "elts", [value]))
        constants = [one.value for one in parts if isinstance(one, ast.Constant)]
        return stated.strip().splitlines() + texts_in(constants)

    def expanded(self, lines: Iterable[str]) -> list[str]:
        """Lines of a requirements file, without comments, and with those that they include."""
        seen: set[str] = set()

        def within(folder: str, lines: Iterable[str]) -> Iterable[str]:
            for line in (re.sub(r"(?:^|\s)(?:#|--hash|\\$).*", "", one).strip() for one in lines):
                if not (included := _INCLUDE.match(line)):
                    yield line
                    continue
                path = posixpath.join(folder, included[1])
                if path not in seen and len(seen) < _MOST_INCLUDES:
                    seen.add(path)
                    yield from within(posixpath.dirname(path), self.text(path).splitlines())

        return list(filter(None, within("", lines)))
