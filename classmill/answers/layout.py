"""Tell a project's own code, which an answer may change, from its tests and what they load."""

import ast
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping

from classmill.answers.inside.taking import LOADS_ITSELF, OF_TESTS, Layout, refusal_by_name
from classmill.environments.declarations import BUILD_FILES
from classmill.environments.layout import test_files_in
from classmill.harness.inside.jobs import file_of
from classmill.harness.suite import stem_of
from classmill.problems.code import Function, nodes_in, statements_of

_IMPORT = re.compile(rb"^[ \t]*(?:from [\w.]+ import +\([^)]*|(?:from|import) .*)", re.M)
_TEST_TOOLS = frozenset(["pytest", "_pytest", "unittest", "mock", "hypothesis"])
_HELPER_NAME = re.compile(r"(?:^|_)(?:fixtures|fakes|mocks|stubs|expected|golden|assert\w*)$")
_HOOK = re.compile(rb"^(?:def pytest_\w+\(|@pytest\.(?:fixture|hookimpl))", re.M)
_SETTINGS = re.compile(r"(?:\.(?:toml|ini|cfg)|setup\.py|conftest\.py)$")
# Each is followed by the names of modules that pytest loads.
_PLUGINS = re.compile(
    rb"""(?:(?<![\w-])-p|DJANGO_SETTINGS_MODULE)[ ="',]*[\w.]+"""
    rb"|pytest_plugins[^=\n]*=\s*(?:[\[(][^\])]*|.*)"
    rb"|pytest11\W*(?:[\w-]+\W*= *\W?[\w.]+\W*?\s+\W?)+"
)


def layout_of(
    tree: Mapping[str, bytes],
    links: list[str],
    cut_paths: Collection[str],
    tests: Iterable[str],
    foreign: list[str],
) -> Layout:
    """`tests` are the ids of those that decide the problem."""
    code = {path: tree[path] for path in tree if path.endswith(".py")}
    files = {path: refusal_by_name(path, cut_paths, code) for path in code}
    deciding = tuple({f"/{file_of(test)}" for test in tests})
    files |= {path: OF_TESTS for path in code if f"/{path}".endswith(deciding)}
    files |= dict.fromkeys(test_files_in(code), OF_TESTS)
    files |= dict.fromkeys(_plugins_in(tree, code), LOADS_ITSELF)
    files |= dict.fromkeys(cut_paths)
    files |= dict.fromkeys(_helpers_in(code, files, cut_paths), OF_TESTS)
    others = [path for path in tree if path not in code]
    return Layout(files, others, links, _modules_in(files, others), foreign)


def _plugins_in(tree: Mapping[str, bytes], code: Mapping[str, bytes]) -> list[str]:
    settings = b"\n".join(tree[path] for path in tree if _SETTINGS.search(path))
    named = set(re.findall(r"[\w.]+", b" ".join(_PLUGINS.findall(settings)).decode("latin-1")))
    return [
        path
        for path, data in code.items()
        if _module_name(path, code) in named or _HOOK.search(data)
    ]


def _root_of(path: str, code: Collection[str]) -> str:
    """The folder from which the file is imported."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in code:
        folder = posixpath.dirname(folder)
    return folder


def _module_name(path: str, code: Collection[str]) -> str:
    own = path.removeprefix(_root_of(path, code)).removesuffix(".py").removesuffix("/__init__")
    return own.strip("/").replace("/", ".")


def _modules_in(files: Mapping[str, str | None], others: list[str]) -> dict[str, list[str]]:
    builds = (path for path in (*files, *others) if posixpath.basename(path) in BUILD_FILES)
    tops = {"", *map(posixpath.dirname, builds)}
    found: dict[str, set[str]] = {top: set() for top in tops}
    found |= {posixpath.join(top, "src"): set() for top in tops}
    # Any other folder is on the path only if it holds a package, or if pytest puts it there.
    found |= {_root_of(p, files): set() for p in files if files[p] or p.endswith("__init__.py")}
    for path in files:
        found.get(_root_of(path, files), set()).add(_module_name(path, files).partition(".")[0])
    return {root: sorted(names) for root, names in found.items()}


def _helpers_in(
    code: Mapping[str, bytes], refusals: Mapping[str, str | None], cut_paths: Collection[str]
) -> set[str]:
    """The modules that only tests import, and that serve them and are not their subject."""
    imports = {
        path: set(re.findall(r"\w+", b" ".join(_IMPORT.findall(data)).decode("latin-1")))
        for path, data in code.items()
    }
    of_tests = {path for path in code if refusals[path]}
    roots = {_root_of(path, code) for path in cut_paths}
    is_packaged = all("." in _module_name(path, code) for path in cut_paths)

    def serves_tests(path: str) -> bool:
        is_apart = _root_of(path, code) not in roots or "." not in _module_name(path, code)
        if (is_packaged and is_apart) or imports[path] & _TEST_TOOLS:
            return True
        body = statements_of(code[path].decode(errors="replace"))
        return bool(_HELPER_NAME.search(stem_of(path))) or any(map(_only_checks, body))

    found: set[str] = set()
    while True:
        own = code.keys() - of_tests - found
        wanted = set().union(*(imports[path] for path in of_tests | found))
        wanted = wanted.difference(*(imports[path] for path in own))
        names = {path: posixpath.basename(path)[: -len(".py")] for path in own - set(cut_paths)}
        if not (more := {path for path in names if names[path] in wanted and serves_tests(path)}):
            return found
        found |= more


def _only_checks(node: ast.stmt) -> bool:
    """Whether it is a function that ends by asserting something, and gives no result."""
    if not isinstance(node, Function) or any(one.value for one in nodes_in(node, ast.Return)):
        return False
    return bool(nodes_in(node.body[-1], ast.Assert)) or "AssertionError" in ast.dump(node.body[-1])
