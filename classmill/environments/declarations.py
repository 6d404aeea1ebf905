"""Read what a project declares that its tests need. Nothing of it is run."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email import message_from_string
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from classmill.core.errors import UnreadableFileError
from classmill.core.textfiles import text_of
from classmill.extract.syntax.parse import parse

BUILD_FILES = ("pyproject.toml", "setup.py")
_REQUIREMENT_FILE = re.compile(
    r"(?i)(?:[^/]*/){0,2}?[^/]*(?:requirements|reqs)[^/]*(?:/[^/]*)?\.(?:txt|in|pip)"
)
_FOR_PYTHON_2 = re.compile(r"(?i)(?<![a-z])py(?:thon)?[-_]?2|[-_./]2\.[4-7]\.[a-z]+$")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(?:\{toxinidir\}/)?(\S+)")
_MOST_INCLUDES = 50


class Declarations:
    def __init__(self, files: Mapping[str, bytes], root: str) -> None:
        """`root` is the project's folder in the tree, with its slash."""
        self._files, self._root = files, root
        self._toml: dict[str, Any] = {}
        with suppress(tomllib.TOMLDecodeError):
            self._toml = tomllib.loads(self._text("pyproject.toml"))
        self._metadata = message_from_string(self._text("PKG-INFO"))
        self.version = str(self._metadata["Version"] or "1.0")
        # A pyproject.toml may hold nothing but the settings of tools.
        is_described = any(map(self._table, ("project", "build-system", "tool.poetry")))
        self.is_installable = is_described or bool(self._text("setup.py"))

    def _text(self, path: str) -> str:
        return text_of(self._files.get(posixpath.normpath(self._root + path), b"")) or ""

    def _table(self, path: str, start: Any = None) -> dict[str, Any]:
        found = self._toml if start is None else start
        for name in path.split("."):
            found = found.get(name) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def _ini(self, path: str, section: str, key: str) -> list[str]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            parser.read_string(self._text(path))
        return parser.get(section, key, fallback="").strip().splitlines()

    def _in_setup_py(self, keyword: str) -> list[str]:
        """The texts in that argument, or in the variable that it names."""
        try:
            nodes = list(ast.walk(parse(self._text("setup.py"))))
        except UnreadableFileError:
            return []
        values = [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == keyword]
        names = {n.id for value in values for n in ast.walk(value) if isinstance(n, ast.Name)}
        assignments = (n for n in nodes if isinstance(n, ast.Assign))
        values += [n.value for n in assignments if ast.unparse(n.targets[0]) in names]
        parts = (one for value in values for one in getattr(value, "elts", [value]))
        return [n.value for n in parts if isinstance(n, ast.Constant) and isinstance(n.value, str)]

    def allowed_pythons(self) -> str:
        poetry = self._table("tool.poetry.dependencies").get("python")
        stated = [
            self._metadata["Requires-Python"],
            self._table("project").get("requires-python"),
            isinstance(poetry, str) and _from_poetry(poetry),
            *self._ini("setup.cfg", "options", "python_requires"),
            *self._in_setup_py("python_requires"),
        ]
        for text in filter(None, stated):
            with suppress(InvalidSpecifier):
                return str(SpecifierSet(str(text)))
        return ""

    def groups(self) -> Iterator[tuple[str, list[str]]]:
        """Each list of requirements, with its name. A build gives the extras."""
        for name in self._table("dependency-groups"):
            yield name, self._group(name, set())
        for name, group in self._table("tool.poetry.group").items():
            yield name, _poetry_lines(self._table("dependencies", group))
        yield "dev", _poetry_lines(self._table("tool.poetry.dev-dependencies"))
        yield "dev", _texts(self._table("tool.uv").get("dev-dependencies"))
        for name, listed in self._table("tool.pdm.dev-dependencies").items():
            yield name, _texts(listed)
        for name, own in self._table("tool.hatch.envs").items():
            if isinstance(own, dict):
                listed = _texts(own.get("dependencies")) + _texts(own.get("extra-dependencies"))
                yield name.replace("default", "dev"), listed
        in_setup_cfg = self._ini("setup.cfg", "options", "tests_require")
        yield "test", self._in_setup_py("tests_require") + in_setup_cfg
        yield "test", self._expanded(self._tox("deps"), "", set())
        paths = (one.removeprefix(self._root) for one in self._files if one.startswith(self._root))
        for path in paths:
            if _REQUIREMENT_FILE.fullmatch(path) and not _FOR_PYTHON_2.search(path):
                is_main = path == "requirements.txt"
                name = ("dev" if self.is_installable else "test") if is_main else path
                yield name, self._expanded([f"-r {path}"], "", set())

    def test_extras(self) -> list[str]:
        """The names of the extras that tox installs."""
        return re.findall(r"[\w.-]+", " ".join(self._tox("extras")))

    def _tox(self, key: str) -> list[str]:
        """The lines of that tox setting, less those for some environments only: `py27: mock`."""
        lines = self._ini("tox.ini", "testenv", key) + self._ini("setup.cfg", "testenv", key)
        lines += _texts(self._table("tool.tox.env_run_base").get(key))
        return [line for line in lines if not re.match(r"[\w{},.!-]+ *:", line)]

    def _group(self, name: str, seen: set[str]) -> list[str]:
        listed = self._table("dependency-groups").get(name)
        if name in seen or not isinstance(listed, list):
            return []
        seen.add(name)
        included = (str(one.get("include-group")) for one in listed if isinstance(one, dict))
        return [*_texts(listed), *(line for one in included for line in self._group(one, seen))]

    def _expanded(self, lines: list[str], folder: str, seen: set[str]) -> list[str]:
        found = []
        for line in (re.sub(r"(?:^|\s)(?:#|--hash|\\$).*", "", one).strip() for one in lines):
            if not (included := _INCLUDE.match(line)):
                found.append(line)
                continue
            path = posixpath.join(folder, included[1])
            if path not in seen and len(seen) < _MOST_INCLUDES:
                seen.add(path)
                inner = self._text(path).splitlines()
                found += self._expanded(inner, posixpath.dirname(path), seen)
        return found


def _texts(value: Any) -> list[str]:
    return [one for one in value if isinstance(one, str)] if isinstance(value, list) else []


def _poetry_lines(table: dict[str, Any]) -> list[str]:
    versions = {n: one.get("version") if isinstance(one, dict) else one for n, one in table.items()}
    return [name + _from_poetry(one) for name, one in versions.items() if isinstance(one, str)]


def _from_poetry(constraint: str) -> str:
    """Its last alternative as a specifier. `^1.2` allows all below 2, and `~1.2` all below 1.3."""
    text = constraint.rpartition("||")[2].strip()
    if not (found := re.fullmatch(r"([~^]?) *(\d+(?:\.\d+)*)", text)):
        return "" if text == "*" else text
    sign, parts = found[1], found[2].split(".")
    if not sign:
        return f"=={found[2]}.*"
    first_not_zero = next((n for n, part in enumerate(parts) if int(part)), len(parts) - 1)
    fixed = first_not_zero + 1 if sign == "^" else 2
    return f">={found[2]},=={'.'.join(parts[:fixed])}.*"
