"""Say, as far as one file can, what the names that may be classes refer to."""

import ast
from collections.abc import Iterable

from classmill.extract.namespaces import Namespace, Unit
from classmill.extract.records import ALIAS, UNBOUND, Meanings, Reference
from classmill.extract.scopes import GLOBAL, LOCAL_CLASS, Path
from classmill.extract.stdlib import BUILTIN_CLASSES
from classmill.extract.syntax.nodes import dotted_name
from classmill.extract.views import Position, View, Views, imported_target

_MAX_ALIAS_CHAIN = 8
_MAX_MEANINGS = 4


class ReferenceTable:
    """The distinct references of one file, so that the repository resolves each only once."""

    def __init__(self, views: Views, class_indexes: dict[ast.stmt, int]) -> None:
        self.views = views
        self.class_indexes = class_indexes
        self.indexes: dict[Meanings, int] = {}
        self._local_classes: dict[str, int | str] = {
            f"{LOCAL_CLASS}{node.lineno}": index for node, index in class_indexes.items()
        }
        self._known: dict[View, dict[Path, int | None]] = {}

    def add(self, meanings: Meanings) -> int:
        return self.indexes.setdefault(meanings, len(self.indexes))

    def base(self, node: ast.expr, unit: Unit, view: View) -> int:
        path = _class_path(node)
        meanings = self._meanings(path, view, unit.start, in_body=False) if path else ()
        # A base keeps its written name even when nothing defines it.
        return self.add(meanings or (((UNBOUND, "", *path),) if path else ()))

    def in_bodies(self, paths: Iterable[Path], view: View) -> set[int]:
        known = self._known.setdefault(view, {})
        found = set()
        for path in paths:
            if path not in known:
                meanings = self._meanings(path, view, None, in_body=True)
                known[path] = self.add(meanings) if meanings else None
            if (index := known[path]) is not None:
                found.add(index)
        return found

    def local(self, targets: Iterable[Path]) -> set[int]:
        """The indexes of the references to what a function imports or defines itself."""
        return {
            self.add(((self._local_classes.get(root, root), *rest),)) for root, *rest in targets
        }

    def symbols(self) -> dict[str, Meanings]:
        top = self.views.top
        return {n: self._meanings((n,), top, before=None, in_body=False) for n in top.space.binders}

    def _meanings(
        self, path: Path, view: View, before: Position | None, in_body: bool, chain: int = 0
    ) -> Meanings:
        name, rest = path[0], path[1:]
        if name.startswith(GLOBAL):
            name, view = name.removeprefix(GLOBAL), view.module()
        home, units, _ = view.find(name, before, in_body)
        if home is None:
            is_known = name in BUILTIN_CLASSES or (self.views.module.stars and " " not in name)
            return ((UNBOUND, name, *rest),) if is_known else ()
        if len(units) > 1:
            # The conditional ones come after the unconditional one, and replace it if they can.
            units = sorted(home.still_bound(units), key=lambda u: not home.is_conditional(u))
        meanings: list[Reference] = []
        for unit in units[:_MAX_MEANINGS]:
            if unit.alias is not None:
                meanings.append(imported_target(unit) + rest)
            elif unit.node in self.class_indexes:
                meanings.append((self.class_indexes[unit.node], *rest))
            elif chain < _MAX_ALIAS_CHAIN and (aliased := _aliased_path(unit)):
                found = self._meanings(
                    aliased + rest, home, unit.start, in_body=False, chain=chain + 1
                )
                meanings += [one if one[0] == ALIAS else (ALIAS, *one) for one in found]
        return tuple(meanings[:_MAX_MEANINGS])


def _class_path(node: ast.expr) -> Path:
    while type(node) is ast.Subscript:
        node = node.value
    return dotted_name(node)


def _aliased_path(unit: Unit) -> Path:
    node = unit.node
    if type(node) is ast.AnnAssign or (
        type(node) is ast.Assign and all(type(target) is ast.Name for target in node.targets)
    ):
        return dotted_name(node.value) if node.value else ()
    return ()


def declared_exports(module: Namespace) -> list[str] | None:
    """The names in `__all__`, if it is made of string literals alone."""
    names: list[str] = []
    for unit in (*module.binders.get("__all__", ()), *module.mutators.get("__all__", ())):
        value = getattr(unit.node, "value", None)
        is_addition = isinstance(value, ast.Call) and dotted_name(value.func)[1:] in (
            ("append",),
            ("extend",),
        )
        pending = list(value.args) if isinstance(value, ast.Call) and is_addition else [value]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.List | ast.Tuple):
                pending += node.elts
            elif isinstance(node, ast.BinOp) and type(node.op) is ast.Add:
                pending += [node.left, node.right]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.append(node.value)
            elif node is None or dotted_name(node) != ("__all__",):
                return None
    return names if "__all__" in module.binders else None
