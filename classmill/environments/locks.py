"""The versions and hashes that a project's authors have locked.

A lock only narrows what the index offers. uv then chooses among that for this Python, so one rule
serves every format, and no address in a lock is ever used.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from classmill.environments.project_files import ProjectFiles, table_at

_LOCKS = ("uv.lock", "poetry.lock", "pylock.toml", "pdm.lock")
_PINNED = re.compile(r"(?i)requirements[^/]*\.(?:txt|lock)|requirements/[^/]*\.txt")
_WHEEL, _FOR_ANY = re.compile(r"-cp3(\d+)-cp3"), re.compile(r"-abi3-|-none-(?:any|\w*linux)")
_HASH = re.compile(r"sha256\W+([0-9a-f]{64})")
_NOT_OF_AN_INDEX = {
    "git",
    "url",
    "path",
    "directory",
    "editable",
    "virtual",
    "file",
    "vcs",
    "archive",
}


@dataclass
class Lock:
    path: str
    # The hashes of each version of each package. Without any, every file of that version will do.
    versions: dict[str, dict[Version, set[str]]] = field(default_factory=lambda: defaultdict(dict))
    elsewhere: set[str] = field(default_factory=set)  # the names that no index is to give
    _newest: dict[str, int] = field(default_factory=dict)

    def add(self, name: str, version: str, text: str) -> None:
        with suppress(InvalidVersion):
            own = self.versions[canonicalize_name(name)].setdefault(Version(version), set())
            own.update(_HASH.findall(text))
        if "linux" in text and (minors := _WHEEL.findall(text)) and not _FOR_ANY.search(text):
            self._newest[name] = max(self._newest.get(name, 0), *map(int, minors))

    def newest_python(self) -> int | None:
        """The last minor version for which each compiled package has a wheel."""
        return min(self._newest.values(), default=None)

    def allows(self, wanted: Requirement) -> bool:
        own = self.versions.get(canonicalize_name(wanted.name), ())
        return any(wanted.specifier.contains(one, prereleases=True) for one in own)


def folders_above(root: str) -> Iterator[str]:
    """That folder of a tree, and then each that holds it."""
    parts = root.split("/")[:-1]
    return ("".join(f"{one}/" for one in parts[:end]) for end in range(len(parts), -1, -1))


def lock_of(tree: Mapping[str, bytes], root: str, project: str) -> Lock | None:
    """The project's own, or that of a workspace above it that has the project."""
    for files in (ProjectFiles(tree, folder) for folder in folders_above(root)):
        for name in _LOCKS:
            lock = _in_toml(files.root + name, files.toml(name))
            if lock.versions and (files.root == root or project in lock.elsewhere):
                return lock
    return _in_requirements(ProjectFiles(tree, root))


def _in_toml(path: str, content: dict[str, Any]) -> Lock:
    lock, listed = Lock(path), content.get("package") or content.get("packages")
    for one in listed if isinstance(listed, list) else ():
        if isinstance(one, dict) and isinstance(name := one.get("name"), str):
            source = table_at("source", one)
            kinds = {source["type"]} if "type" in source else {*source, *one}
            if kinds & _NOT_OF_AN_INDEX:
                lock.elsewhere.add(canonicalize_name(name))
            else:
                lock.add(name, str(one.get("version")), str(one))
    return lock


def _in_requirements(files: ProjectFiles) -> Lock | None:
    """The files in which every requirement is pinned."""
    lock, paths = Lock(""), []
    for path in filter(_PINNED.fullmatch, files.paths()):
        pins = []
        for line in re.sub(r"\\\r?\n", " ", files.text(path)).splitlines():
            with suppress(InvalidRequirement):
                pins.append((Requirement(re.split(r"\s(?:#|--hash)", line)[0]), line))
        if pins and all(re.fullmatch(r"==[^,*]+", str(one.specifier)) for one, _ in pins):
            paths.append(files.root + path)
            for one, line in pins:
                lock.add(one.name, str(one.specifier).lstrip("="), line)
    lock.path = ", ".join(paths)
    return lock if paths else None
