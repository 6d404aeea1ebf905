"""Choose which of an answer's files are laid over the tree. Each of the others gets its reason."""

from __future__ import annotations

import posixpath
import re
from typing import Collection

from classmill.core.inside.tagging import Message
from classmill.harness.inside.lookout import TEST_PATH

OF_TESTS = "tests and their helpers come from the project"
LOADS_ITSELF = "Python or pytest would load it by itself"
LINK = "it is a link, or lies behind one"
_LOADED = ("conftest.py", "sitecustomize.py", "usercustomize.py")
_SETTINGS = ("setup.py", "noxfile.py")


class Layout(Message):
    """What a project's tree holds."""

    files: dict[str, str | None]  # for each Python file, why it may not be changed
    others: list[str]  # the files that are no Python
    links: list[str]
    modules: dict[str, list[str]]  # the top-level names in each folder that may be on `sys.path`
    foreign: list[str]  # those of the standard library and of the installed packages


def refusal_by_name(path: str, cut_paths: Collection[str], paths: Collection[str]) -> str | None:
    """`paths` are those of the tree's Python files."""
    folder, name = posixpath.split(path)
    if name in _LOADED or path.endswith(tuple(f"{one[:-3]}/__init__.py" for one in _LOADED)):
        return LOADS_ITSELF
    if name in _SETTINGS and posixpath.join(folder, "__init__.py") not in paths:
        return "settings come from the project"
    # A folder that holds the cut is the project's own code, whatever it is called.
    shared = max(
        (posixpath.commonpath([posixpath.dirname(one), folder]) for one in cut_paths), key=len
    )
    return OF_TESTS if TEST_PATH.search(path[len(shared) :]) else None


def refusal(path: str, layout: Layout, cut_paths: Collection[str]) -> str | None:
    """Why a change to that path is not taken, if it is not."""
    parts = path.split("/")
    if not {"", ".", ".."}.isdisjoint(parts) or not path.isprintable():
        return "it is outside the tree"
    on_the_way = ["/".join(parts[: end + 1]) for end in range(len(parts))]
    if not set(layout.links).isdisjoint(on_the_way):
        return LINK
    if not path.endswith(".py"):
        return "it is not Python code"
    if path in layout.files:
        return layout.files[path]
    known = [*layout.files, *layout.others]
    new = [one for one in on_the_way if not any(old.startswith(f"{one}/") for old in known)]
    names = [posixpath.basename(one) for one in (*new[:-1], path[: -len(".py")])]
    is_importable = all(name.isidentifier() and len(name.encode()) < 250 for name in names)
    if path not in new or not set(known).isdisjoint(new) or not is_importable:
        return "it cannot be imported"
    return refusal_by_name(path, cut_paths, layout.files) or _intrusion(path, new, layout)


def _intrusion(path: str, new: list[str], layout: Layout) -> str | None:
    """What a new file would do unasked. `new` is what the tree lacks of its path."""
    module = re.sub(r"(/__init__)?\.py$", "", path)
    if posixpath.basename(path) == "__init__.py":
        folder = path[: -len("__init__.py")]
        if any(one.startswith(folder) and why for one, why in layout.files.items()):
            return LOADS_ITSELF  # pytest imports the packages that hold its files
    elif any(one.startswith(f"{module}/") for one in layout.files):
        return f"it would shadow the package {module}"
    for name in (module, *new[:-1]):
        if f"{name}.py" in layout.files:
            return f"it would shadow {name}.py"
        root, top = posixpath.split(name)
        is_taken = top in layout.foreign or any(top in one for one in layout.modules.values())
        if root in layout.modules and is_taken:
            return f"it would shadow the module {top}"
    return None
