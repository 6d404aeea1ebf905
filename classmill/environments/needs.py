"""Choose what to install for a project's tests, from what it declares and a table of omissions."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from classmill.environments.layout import NO_TESTS, TEST_PATH, TreeLayout
from classmill.environments.locks import folders_above

PYTEST = "pytest>=7,<10"  # the harness uses private parts of it, and is tested on these
_OMISSIONS = Path(__file__).with_name("omissions.txt")
_IMPORT = re.compile(rb"^[ \t]*(?:from|import) +(\w+)", re.M)
_UNGUARDED_IMPORT = re.compile(rb"^(?:from|import) +(\w+)", re.M)
_PKG_RESOURCES = re.compile(rb"\n(?:from|import) pkg_resources")
_EXTRA = re.compile(r"""extra *== *['"]([^'"]+)['"]""")
_PATH = re.compile(r"(?:(?:-e|--editable)[ =]*|(?=\.))(?:file:)?([\w./-]+)(\[[^\]]*\])?")
_IN_THE_TREE = re.compile(r"(?:\{root:uri\}|file:(?:///\$\{PROJECT_ROOT\})?)/?([\w./-]+)")
# These check, measure, document, publish, shuffle or repeat. Tests seldom need them to pass.
_TOOLS = re.compile(
    r"(?:pytest-)?(?:cov|coverage|coveralls|codecov|xdist|forked|randomly|random-order|sugar|html"
    r"|rerunfailures|timeout|runner|enabler|checkdocs|perf|flake8.*|pyflakes|flakes|pep8|pycodestyle"
    r"|pydocstyle|pylint|black|ruff|isort|mypy|(?:based)?pyright|pytype|pyrefly|ty|tox.*|nox|prek"
    r"|pre-commit.*|.*sphinx.*|mkdocs.*|zensical|furo|myst.*|types-.*|.*-stubs.*|twine|build|wheel"
    r"|pip|uv|hatch|bandit|commitizen|ipython|ipykernel|notebook|jupyter.*|ipdb|nose.*|pyinstaller)"
)
_OF_NO_TEST = re.compile(r"doc|lint|typ(?:e|ing)|release|bench|example|sample|gpu|cuda|build")


class Breadth(IntEnum):
    """How much of what a project declares is installed. Each has all of the one before."""

    USUAL = 0  # the lists for tests, the default groups, and whatever else the tests import
    LIKELY = 1  # the extra `dev`, pytest's plugins, and the lists that seem to have what is missing
    WHOLE = 2  # every list that may serve a test, and every project of the tree


def lists_in(requires: Iterable[str]) -> dict[str, list[str]]:
    """A built package's requirements, under "" and under each extra."""
    found: dict[str, list[str]] = defaultdict(list)
    for line in requires:
        for name in _EXTRA.findall(line) or [""]:
            found[canonicalize_name(name)].append(_EXTRA.sub('python_version >= "3"', line))
    return found


def _omissions() -> dict[str, str]:
    entries = (line.rpartition(": ") for line in _OMISSIONS.read_text().splitlines())
    return {key: package for key, _, package in entries if key and not key.startswith("#")}


def _allows_a_usable_pytest(specifiers: SpecifierSet) -> bool:
    bounds = (one for one in specifiers if one.operator in ("==", "<", "<=", "~="))
    return all(int(one.version.split(".")[0]) >= 7 + (one.operator == "<") for one in bounds)


class Needs:
    """Walks from some projects of a tree to all that they and their tests need.

    `take` makes a project importable, and gives its lists. `missing` are the modules and programs
    that an earlier attempt has lacked. They only ever choose among what is declared.
    """

    def __init__(
        self,
        layout: TreeLayout,
        take: Callable[[str], dict[str, list[str]]],
        breadth: Breadth = Breadth.USUAL,
        missing: Collection[str] = (),
    ) -> None:
        self._layout, self._take, self._breadth = layout, take, breadth
        self._missing = {canonicalize_name(part) for one in missing for part in one.split(".")[:2]}
        self._lists: dict[str, dict[str, list[str]]] = {}  # of each project that is taken
        self._walked: set[tuple[str, str]] = set()
        self._table = _omissions()
        self._essential: dict[str, Requirement] = {}
        self._wanted: dict[str, Requirement] = {}
        self.elsewhere: set[str] = set()  # declared, but neither in the tree nor of an index

    def add_project(
        self, folder: str, extras: Iterable[str] = (), is_essential: bool = True
    ) -> None:
        if folder not in self._lists:
            self._lists[folder] = self._take(folder)
        for extra in ("", *map(canonicalize_name, sorted(extras))):
            if (folder, extra) not in self._walked:
                self._walked.add((folder, extra))
                for one in self._parsed(self._lists[folder].get(extra, ())):
                    if not extra or self._is_worth(one.name):
                        self._add(one, folder, is_essential and not extra)

    def add_tests(self, root: str, projects: Iterable[str]) -> None:
        """What the tests of that folder need, by the lists of those projects and of those above."""
        tree = self._layout.tree
        code = {p: tree[p] for p in tree if p.endswith(".py") and not NO_TESTS.search(p)}
        tests = b"\n".join(code[p] for p in code if p.startswith(root) and TEST_PATH.search(p))
        inner = (path.removeprefix(root).split("/")[:2] for path in code if path.startswith(root))
        own = {part.removesuffix(".py").lower() for parts in inner for part in parts}
        imported = {name.decode().lower() for name in _IMPORT.findall(tests)}
        imported = imported - own - sys.stdlib_module_names
        for folder in dict.fromkeys([*projects, *folders_above(root)]):
            self._add_lists(folder, imported)
        unguarded = {name.decode() for name in _UNGUARDED_IMPORT.findall(tests)}
        if any(map(_PKG_RESOURCES.search, code.values())):
            unguarded.add("pkg_resources")  # it came with every environment until Python 3.12
        for key, package in self._table.items():
            is_used = key in unguarded if key.isidentifier() else re.search(key.encode(), tests)
            if is_used and key.lower() not in own:
                self._add(Requirement(package), root, is_essential=False)
        for folder in self._layout.projects:
            name = self._layout.declared(folder).name
            is_imported = self._modules_of(name) & imported or self._seems_missing(name)
            if is_imported or self._breadth == Breadth.WHOLE:
                self.add_project(folder, is_essential=False)

    def add_packages(self, lines: Iterable[str], root: str) -> None:
        for one in self._parsed(lines):
            self._add(one, root, is_essential=True)

    @property
    def essential(self) -> list[str]:
        """What it cannot run without."""
        return [*map(str, self._essential.values()), PYTEST]

    @property
    def wanted(self) -> list[str]:
        """What only some tests may need."""
        return [
            str(one)
            for one in self._wanted.values()
            if one.name != "pytest" or _allows_a_usable_pytest(one.specifier)
        ]

    def _add_lists(self, folder: str, imported: set[str]) -> None:
        declared = self._layout.declared(folder)
        extras = [(name, own) for name, own in self._lists.get(folder, {}).items() if name]
        groups = [(canonicalize_name(name), own) for name, own in declared.groups()]
        named = set(map(canonicalize_name, declared.runners.lists))
        usual = named | declared.default_groups()
        listed = [(*one, named) for one in extras] + [(*one, usual) for one in groups]
        for name, lines, taken in sorted(listed, key=lambda one: "test" not in one[0]):
            own = list(self._parsed(lines))
            is_whole = "test" in name or name in taken or self._is_taken_now(name, own)
            for one in own:
                is_plugin = one.name.startswith("pytest") and "dev" in name
                is_imported = self._modules_of(one.name) & imported and one.name != "nose"
                is_listed = (is_whole or is_plugin) and self._is_worth(one.name)
                if is_listed or is_imported or self._seems_missing(one.name):
                    self._add(one, folder, is_essential=False)

    def _is_taken_now(self, name: str, own: list[Requirement]) -> bool:
        if self._breadth == Breadth.USUAL or _OF_NO_TEST.search(name):
            return False
        has_it = any(self._seems_missing(one.name) for one in own) and name not in ("all", "full")
        return self._breadth == Breadth.WHOLE or "dev" in name or name in self._missing or has_it

    def _is_worth(self, name: str) -> bool:
        is_a_plugin = self._breadth > Breadth.USUAL and name.startswith(("pytest", "coverage"))
        return is_a_plugin or not _TOOLS.fullmatch(name) or self._seems_missing(name)

    def _seems_missing(self, name: str) -> bool:
        spellings = {
            name,
            *name.split("-"),
            *(one.replace("_", "-") for one in self._modules_of(name)),
        }
        return not self._missing.isdisjoint(spellings - {"python", "pytest", "types"})

    def _modules_of(self, name: str) -> set[str]:
        plain = name.replace("-", "_")
        known = (key for key, line in self._table.items() if line.partition("<")[0] == name)
        return {plain, re.sub(r"^py(?:thon)?_?|_?py(?:thon)?$", "", plain), *map(str.lower, known)}

    def _parsed(self, lines: Iterable[str]) -> Iterator[Requirement]:
        """The valid requirements. A path becomes one with the address of that folder."""
        for line in lines:
            path = _PATH.fullmatch(line)
            with suppress(InvalidRequirement):
                one = Requirement(f"path{path[2] or ''} @ file:{path[1]}" if path else line)
                one.name = canonicalize_name(one.name)
                yield one

    def _add(self, one: Requirement, owner: str, is_essential: bool) -> None:
        layout = self._layout
        declared = [layout.declared(folder) for folder in folders_above(owner)]
        sources = {k: v for own in reversed(declared) for k, v in own.sources.items()}
        folder = sources.get(one.name)
        if one.url and (path := _IN_THE_TREE.fullmatch(one.url)):
            folder = declared[0].folder_at(path[1])
        if folder is None or not _is_a_project(layout, folder):
            folder = layout.folder_of(one.name, owner, one.name in sources)
        if folder is not None:
            self.add_project(folder, one.extras, is_essential)
        elif one.url or one.name in sources:
            self.elsewhere.add(one.name)
        elif is_essential:
            self._essential[str(one)] = one
        else:
            self._wanted.setdefault(f"{one.name}{sorted(one.extras)} {one.marker or ''}", one)


def _is_a_project(layout: TreeLayout, folder: str) -> bool:
    return not folder.startswith(("../", "/")) and layout.declared(folder).is_a_project
