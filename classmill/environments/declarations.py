"""Read what a project declares that it and its tests need. Nothing of it is run."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email import message_from_string
from functools import cached_property
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from poetry.core.factory import Factory

from classmill.environments.project_files import ProjectFiles, table_at, texts_in
from classmill.environments.runners import RunnerSettings, hatch_environments, of_runners

BUILD_FILES = ("pyproject.toml", "setup.py")
_REQUIREMENT_FILE = re.compile(
    r"(?i)(?:[^/]*/){0,2}?[^/]*(?:requirements|reqs)[^/]*(?:/[^/]*)?\.(?:txt|in|pip)"
)
_FOR_PYTHON_2 = re.compile(r"(?i)(?<![a-z])py(?:thon)?[-_]?2|[-_./]2\.[4-7]\.[a-z]+$")
_NOT_OF_AN_INDEX = {"git", "url", "path", "file", "workspace"}


class Declarations:
    def __init__(self, tree: Mapping[str, bytes], root: str) -> None:
        """`root` is the project's folder in the tree, with its slash."""
        self.files = files = ProjectFiles(tree, root)
        self._metadata = message_from_string(files.text("PKG-INFO"))
        self.is_published = bool(self._metadata["Name"])
        self.version = str(self._metadata["Version"] or "1.0.0")
        self.is_workspace = bool(files.table("tool.uv.workspace"))
        self.names_a_builder = bool(files.table("build-system") or files.text("setup.py"))
        # A pyproject.toml may hold nothing but the settings of tools.
        self.is_described = is_described = any(map(files.table, ("project", "tool.poetry")))
        self.is_a_project = is_described or self.names_a_builder
        is_application = False in (
            files.table("tool.uv").get("package"),
            files.table("tool.poetry").get("package-mode"),
            files.table("tool.pdm").get("distribution"),
        )
        self.is_installable = self.is_a_project and not is_application

    @cached_property
    def name(self) -> str:
        stated = [self.files.table(one).get("name") for one in ("project", "tool.poetry")]
        stated += [self._metadata["Name"], *self.files.in_setup("metadata", "name")]
        return canonicalize_name(str(next(filter(None, stated), "")))

    @cached_property
    def runners(self) -> RunnerSettings:
        return of_runners(self.files)

    def allowed_pythons(self) -> str:
        poetry = self.files.table("tool.poetry.dependencies").get("python")
        stated = [
            self._metadata["Requires-Python"],
            self.files.table("project").get("requires-python"),
            *(line.removeprefix("it") for line in _of_poetry({"it": poetry})),
            *self.files.in_setup("options", "python_requires"),
        ]
        for text in filter(None, stated):
            with suppress(InvalidSpecifier):
                # Poetry's `3.9` is meant for any 3.9.
                return str(SpecifierSet(re.sub(r"^==(3\.\d+)$", r"==\1.*", str(text).strip())))
        return ""

    def newest_python(self) -> int | None:
        """The minor version that its authors work with, or else the last that they have named."""
        if pinned := re.match(r"(?:cpython\W)?3\.(\d+)", self.files.text(".python-version")):
            return int(pinned[1])
        texts = map(self.files.text, ("pyproject.toml", "setup.cfg", "setup.py"))
        return max(map(int, re.findall(r":: Python :: 3\.(\d+)", "\n".join(texts))), default=None)

    def stated_lists(self) -> dict[str, list[str]]:
        """What an application needs, under "", and its extras. A package's come from its build."""
        listed = self.files.table("project.optional-dependencies")
        found = {str(canonicalize_name(name)): texts_in(own) for name, own in listed.items()}
        poetry = self.files.table("tool.poetry.dependencies")
        needed = {k: v for k, v in poetry.items() if not table_at(k, poetry).get("optional")}
        main = texts_in(self.files.table("project").get("dependencies")) + _of_poetry(needed)
        return {**found, "": main}

    def groups(self) -> Iterator[tuple[str, list[str]]]:
        """Each other list of requirements, with its name. A line may be a path, as pip takes it."""
        files = self.files
        for name in (groups := files.table("dependency-groups")):
            with suppress(Exception):  # the library reports a malformed group in several ways
                yield name, list(resolve_dependency_groups(groups, name))
        for name, group in files.table("tool.poetry.group").items():
            yield name, _of_poetry(table_at("dependencies", group))
        yield "dev", _of_poetry(files.table("tool.poetry.dev-dependencies"))
        for tool in ("uv", "rye"):
            yield "dev", texts_in(files.table(f"tool.{tool}").get("dev-dependencies"))
        for name, listed in files.table("tool.pdm.dev-dependencies").items():
            yield name, texts_in(listed)
        for name, own in hatch_environments(files).items():
            listed = texts_in(own.get("dependencies")) + texts_in(own.get("extra-dependencies"))
            yield name.replace("default", "dev"), listed
        yield "test", files.in_setup("options", "tests_require") + self.runners.requirements
        for path in files.paths():
            if _REQUIREMENT_FILE.fullmatch(path) and not _FOR_PYTHON_2.search(path):
                is_main = path == "requirements.txt"
                name = ("dev" if self.is_installable else "test") if is_main else path
                yield name, files.expanded([f"-r {path}"])

    def default_groups(self) -> set[str]:
        """Those that uv or Poetry installs for the project's authors without being asked."""
        named = texts_in(self.files.table("tool.uv").get("default-groups"))
        return set(map(canonicalize_name, ["dev", *named]))

    @cached_property
    def sources(self) -> dict[str, str | None]:
        """The names that do not come from an index. Where one has a path, its folder."""
        poetry = [self.files.table("tool.poetry.dependencies")]
        groups = self.files.table("tool.poetry.group").values()
        poetry += [table_at("dependencies", one) for one in groups]
        found: dict[str, str | None] = {}
        for table in (self.files.table("tool.uv.sources"), *poetry):
            for name, own in table.items():
                for one in own if isinstance(own, list) else [own]:
                    if isinstance(one, dict) and one.keys() & _NOT_OF_AN_INDEX:
                        path = one.get("path")
                        found[canonicalize_name(name)] = path and self.folder_at(str(path))
        return found

    def folder_at(self, path: str) -> str:
        """A path of the project's as a folder of the tree, with its slash."""
        folder = posixpath.normpath(posixpath.join(self.files.root, path))
        return "" if folder == "." else f"{folder}/"

    def of_uv(self, key: str) -> list[str]:
        return texts_in(self.files.table("tool.uv").get(key))


def _of_poetry(table: Mapping[str, Any]) -> list[str]:
    """Poetry's requirements as everyone else writes them. Of alternatives, the last is taken."""
    lines = []
    for name, stated in table.items():
        for one in stated if isinstance(stated, list) else [stated]:
            if isinstance(one, dict) and one.keys() & _NOT_OF_AN_INDEX:
                one = {k: v for k, v in one.items() if k in ("extras", "markers")}  # noqa: PLW2901
                one["version"] = "*"
            with suppress(Exception):  # it raises what its parsers happen to
                if name != "python":
                    line = Factory.create_dependency(name, one).to_pep_508()
                    line = re.sub(r"^([^ ;]+) \((?:[^()]*\|\|)? *([^()]*)\)", r"\1\2", line)
                    lines.append(line)
    return lines
