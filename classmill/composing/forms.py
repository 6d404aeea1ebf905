"""Check the form of what the models write, without running it."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence

from classmill.answers.replies.code import find_code
from classmill.answers.replies.marks import without_thinking
from classmill.answers.replies.parts import parts_of
from classmill.extract.syntax.unparse import unparse
from classmill.extract.syntax.validity import compiles
from classmill.extract.text import SourceText
from classmill.problems.code import (
    Function,
    bound_name,
    fields_in,
    find_class,
    is_empty,
    methods_of,
    names_assigned_in,
    nodes_in,
    tree_of,
)
from classmill.proving.rejection import RejectedError

_FEWEST_METHODS = 3
_FEWEST_SURVIVING = 2
_AROUND = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign


def _foreign_imports(tree: ast.AST) -> list[str]:
    modules = [alias.name for node in nodes_in(tree, ast.Import) for alias in node.names]
    modules += [node.module or "." for node in nodes_in(tree, ast.ImportFrom)]
    return [name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names]


def _lone_class(code: str, step: str) -> tuple[ast.ClassDef, list[str]]:
    """The class, and the imports and constants above it.

    Logic outside the class would escape the measures of coverage and mutation.
    """
    if (tree := tree_of(code)) is None or not compiles(code):
        raise RejectedError(step, "it is not valid Python")
    body = tree.body[bool(ast.get_docstring(tree)) :]
    if not body or not isinstance(node := body[-1], ast.ClassDef):
        raise RejectedError(step, "it does not end with the class")
    if not all(isinstance(one, _AROUND) for one in body[:-1]):
        raise RejectedError(step, "it has more than imports and constants outside the class")
    if foreign := _foreign_imports(tree):
        raise RejectedError(step, f"it imports {foreign[0]}, which is not in the standard library")
    return node, list(map(SourceText(code).statement, body[:-1]))


class FusedSkeleton:
    def __init__(self, reply: str) -> None:
        parts = parts_of(without_thinking(reply))
        found = [part for part in parts if re.search(r"^class \w", part, re.M)]
        if not found:
            raise RejectedError("fuse", "the reply holds no class")
        node, self.around = _lone_class(found[-1], "fuse")
        self.code = found[-1].strip("\n") + "\n"
        self.name, self.methods = node.name, methods_of(node)
        others = [method for name, method in self.methods.items() if name != "__init__"]
        if "__init__" not in self.methods or len(others) < _FEWEST_METHODS:
            reason = f"it needs a constructor and {_FEWEST_METHODS} other methods"
            raise RejectedError("fuse", reason)
        for method in others:
            if not is_empty(method) or not ast.get_docstring(method):
                raise RejectedError("fuse", f"{method.name} must have a docstring, and no body")

    def solution_in(self, reply: str) -> str:
        """The reply's class, below its own imports and the skeleton's."""
        code = find_code(reply, self.name, self.methods, ())
        node, around = _lone_class(code, "reference")
        written = methods_of(node if node.name == self.name else None)
        for name, method in self.methods.items():
            if name not in written or _parameters(written[name]) != _parameters(method):
                reason = f"{self.name}.{name} is missing, or has other parameters"
                raise RejectedError("reference", reason)
        above = list(dict.fromkeys([*self.around, *around]))
        above.sort(key=lambda one: "__future__" not in one)
        return ("\n".join(above) + "\n\n\n" + SourceText(code).statement(node)).lstrip("\n") + "\n"


def _parameters(method: Function) -> list[str]:
    return [node.arg for node in nodes_in(method.args, ast.arg)]


def _uses(method: ast.AST) -> set[str]:
    return {name.strip("_") for name in fields_in(method, owners=("self", "cls"))}


def _members(node: ast.ClassDef | None) -> set[str]:
    """Its fields and methods. Making one private, or public, does not make it another."""
    methods = {name: one for name, one in methods_of(node).items() if not name.startswith("__")}
    fields = {name for method in methods_of(node).values() for name in _uses(method)}
    for one in node.body if node else ():
        if isinstance(one, ast.Assign | ast.AnnAssign):
            fields |= {n.strip("_") for n in names_assigned_in(one) if not n.startswith("__")}
    special = {name.strip("_") for name in methods_of(node)} - {name.strip("_") for name in methods}
    return {*(name.strip("_") for name in methods), *fields} - special - {"class", "dict"}


def fusion_fault(code: str, name: str, sources: Sequence[tuple[str, str]]) -> str | None:
    """Why the class is no fusion, if it is not. A source survives in members that only it has."""
    node = find_class(code, name)
    first, second = (_members(find_class(text, own)) for own, text in sources)
    sides = [own & _members(node) for own in (first - second, second - first)]
    for (source, _), side in zip(sources, sides, strict=True):
        if len(side) < _FEWEST_SURVIVING:
            return f"fewer than {_FEWEST_SURVIVING} fields or methods of {source} are left"
    direct = {n.strip("_"): _uses(one) for n, one in methods_of(node).items() if n != "__init__"}
    for method in direct:
        reached = {method}
        while more := {one for used in reached for one in direct.get(used, ())} - reached:
            reached |= more
        if all(reached & side for side in sides):
            return None
    return "no method uses the members of both sources"


def needless_mock(test: str, skeleton: FusedSkeleton) -> str | None:
    """Something that the tests replace, though the skeleton does not say that it is called."""
    for target in _replaced(tree_of(test) or ast.Module([], []), skeleton):
        owner, _, name = target.rpartition(".")
        stated = f"{owner.rpartition('.')[2]}.{name}".removeprefix("builtins.")
        is_named = re.search(rf"\b{re.escape(stated)}\b", skeleton.code)
        is_stated = is_named and name not in skeleton.methods
        if not is_stated and target not in ("sys.stdout", "sys.stderr"):
            return target
    return None


def _replaced(tree: ast.Module, skeleton: FusedSkeleton) -> Iterator[str]:
    aliases = nodes_in(tree, ast.alias)
    imported = set(map(bound_name, aliases))
    patchers = {"patch", *(alias.asname for alias in aliases if alias.name == "patch")}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            root = unparse(node).partition(".")[0]
            method = skeleton.methods.get(node.attr)
            is_method = method and not method.decorator_list
            if root in imported or (is_method and unparse(node.value) != "self"):
                yield unparse(node)
        elif isinstance(node, ast.Call):
            path = unparse(node.func).split(".")
            given = [str(a.value) if isinstance(a, ast.Constant) else unparse(a) for a in node.args]
            if path[-1] in patchers or path[-1] == "setattr" or patchers.intersection(path[-2:-1]):
                is_pair = path[-1] in ("object", "setattr")
                yield ".".join(given[: 1 + is_pair]) or "something"
