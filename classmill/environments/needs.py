"""Choose what to install for a project's tests, from what it declares and a table of omissions."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from classmill.environments.declarations import Declarations

_PYTEST = "pytest>=7,<10"  # the harness uses private parts of it, and is tested on these
_OMISSIONS = Path(__file__).with_name("omissions.txt")
_TEST_PATH = re.compile(r"(?i)(?:^|/)(?:\w*tests?\w*|testing)(?:/|\.py$)")
_NO_TESTS = re.compile(r"(?i)(?:^|/)(?:docs?|examples?|benchmarks?|_?vendor|\.[^/]*)/")
_HAS_TESTS = re.compile(rb"^[ \t]*(?:async )?def test|^class \w+\(.*Test", re.M)
_IMPORT = re.compile(rb"^[ \t]*(?:from|import) +(\w+)", re.M)
_UNGUARDED_IMPORT = re.compile(rb"^(?:from|import) +(\w+)", re.M)
_PKG_RESOURCES = re.compile(rb"\n(?:from|import) pkg_resources")
_EXTRA = re.compile(r"""extra *== *['"]([^'"]+)['"]""")
# These check, measure, document, publish, shuffle or repeat. No test needs them to pass.
_TOOLS = re.compile(
    r"(?:pytest-)?(?:cov|coverage|coveralls|codecov|xdist|forked|randomly|random-order|sugar|html"
    r"|rerunfailures|timeout|runner|enabler|checkdocs|perf|flake8.*|pyflakes|flakes|pep8|pycodestyle"
    r"|pydocstyle|pylint|black|ruff|isort|mypy|pyright|pytype|ty|tox.*|nox|pre-commit|sphinx.*"
    r"|mkdocs.*|types-.*|.*-stubs|twine|build|wheel|pip|uv|bandit|ipython|jupyter.*|ipdb|nose.*)"
)


def test_files_in(files: Mapping[str, bytes], root: str) -> list[str]:
    paths = (path for path in files if path.startswith(root) and path.endswith(".py"))
    named = (p for p in paths if _TEST_PATH.search(p) and not _NO_TESTS.search(p[len(root) :]))
    return [p for p in named if not p.endswith("conftest.py") and _HAS_TESTS.search(files[p])]


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    """The valid requirements, less those with an address: only the index is ever asked."""
    for line in lines:
        with suppress(InvalidRequirement):
            if not (requirement := Requirement(line)).url:
                requirement.name = canonicalize_name(requirement.name)
                yield requirement


def _modules_of(name: str, table: Mapping[str, str]) -> set[str]:
    plain = name.replace("-", "_")
    known = {module.lower() for module, line in table.items() if Requirement(line).name == name}
    return {plain, re.sub(r"^py(?:thon)?_?|_?py(?:thon)?$", "", plain), *known}


def _allows_a_usable_pytest(specifiers: SpecifierSet) -> bool:
    bounds = (one for one in specifiers if one.operator in ("==", "<", "<=", "~="))
    return all(int(one.version.split(".")[0]) >= 7 + (one.operator == "<") for one in bounds)


def needs_of(
    files: Mapping[str, bytes], declared: Declarations, project: str, requires: list[str]
) -> tuple[list[str], list[str]]:
    """What it cannot run without, and what its tests need. `requires` is from its build."""
    extras: dict[str, list[str]] = defaultdict(list)
    for line in requires:
        for name in _EXTRA.findall(line) or [""]:
            extras[canonicalize_name(name)].append(_EXTRA.sub('python_version >= "3"', line))
    essential = [*map(str, _parsed(extras.pop("", []))), _PYTEST]

    paths = (path for path in files if path.endswith(".py") and not _NO_TESTS.search(path))
    code = {path: files[path] for path in paths}
    tests = b"\n".join(data for path, data in code.items() if _TEST_PATH.search(path))
    own = {part.removesuffix(".py").lower() for path in code for part in path.split("/")[:2]}
    imported = {name.decode().lower() for name in _IMPORT.findall(tests)}
    imported = imported - own - sys.stdlib_module_names
    entries = (line.rpartition(": ") for line in _OMISSIONS.read_text().splitlines())
    table = {key: package for key, _, package in entries if key and not key.startswith("#")}

    chosen: dict[str, Requirement] = {}
    for_tests = set(map(canonicalize_name, declared.test_extras()))
    groups = [
        ("test" in n.lower() or n in for_tests, n, own)
        for n, own in (*extras.items(), *declared.groups())
    ]
    pending = sorted(groups, key=lambda group: not group[0])
    while pending:
        is_for_tests, name, lines = pending.pop(0)
        for one in _parsed(lines):
            is_plugin = one.name.startswith("pytest") and "dev" in name.lower()
            is_wanted = (is_for_tests or is_plugin) and not _TOOLS.fullmatch(one.name)
            if one.name == project:  # as in `project[yaml]`
                named = (canonicalize_name(extra) for extra in sorted(one.extras) if is_for_tests)
                pending[:0] = [(True, extra, extras.pop(extra, [])) for extra in named]
            elif is_wanted or (_modules_of(one.name, table) & imported and one.name != "nose"):
                chosen.setdefault(f"{one.name} {one.marker or ''}", one)
    needs = [
        str(one)
        for one in chosen.values()
        if one.name != "pytest" or _allows_a_usable_pytest(one.specifier)
    ]
    unguarded = {name.decode() for name in _UNGUARDED_IMPORT.findall(tests)}
    if any(map(_PKG_RESOURCES.search, code.values())):
        unguarded.add("pkg_resources")  # it came with every environment until Python 3.12
    for key, package in table.items():
        is_used = key in unguarded if key.isidentifier() else re.search(key.encode(), tests)
        if is_used and key.lower() not in own and Requirement(package).name != project:
            needs.append(package)
    return essential, list(dict.fromkeys(needs))
