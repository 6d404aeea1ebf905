"""The files of a tree that no test needs and no solver reads, any of which could hold its code."""

import posixpath
import re
from collections.abc import Mapping

# Code, prose and settings, which can be searched for a copy, and modules that are compiled.
_READ_BY_A_SOLVER = re.compile(
    r"(?i)(?:^|/)[^./]*$|(?:^|/)(?:\.|licen[cs]e|copying|notice)[^/]*$"
    r"|\.(?:py[ix]?|pxd|pxi|md|rst|txt|toml|cfg|ini|in|ya?ml|lock|typed|c|cc|cpp|h|hpp|rs|sh|so|pyd)$"
)
_OF_TESTS = re.compile(r"(?i)(?:^|[/_-])(?:conf|unit)?test|snapshots?|fixtures?|cassettes?")
_QUOTED_PATH = re.compile(rb"""["']([\w./\\*{} -]{1,200})["']""")
_MOST_PLAIN_LOOKED_AT = 8192


def unneeded_in(tree: Mapping[str, bytes]) -> set[str]:
    """Built pages, archives and the like, outside packages and tests, that no code there names."""
    packages = {posixpath.dirname(path) for path in tree if path.endswith("/__init__.py")}

    def is_in_use(path: str) -> bool:
        folders = (path[: found.start()] for found in re.finditer("/", path))
        return bool(_OF_TESTS.search(path)) or not packages.isdisjoint(folders)

    def is_plain(path: str) -> bool:
        has_suffix = "." in posixpath.basename(path)
        is_known = bool(_READ_BY_A_SOLVER.search(path))
        return is_known and (has_suffix or b"\0" not in tree[path][:_MOST_PLAIN_LOOKED_AT])

    if not (others := [path for path in tree if not (is_in_use(path) or is_plain(path))]):
        return set()
    named = set()
    for path in tree:
        if path.endswith(".py") and (is_in_use(path) or path.removeprefix("src/").count("/") == 0):
            for quoted in _QUOTED_PATH.findall(tree[path]):
                named.update(re.split(r"[/\\]", quoted.decode()))
    return {path for path in others if named.isdisjoint(path.split("/"))}
