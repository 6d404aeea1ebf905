"""Look a name up from where a class stands, by Python's scoping rules."""

import ast
from collections.abc import Iterator

from classmill.extract.namespaces import Clause, Namespace, Unit
from classmill.extract.statements import import_binding
from classmill.extract.syntax import nodes
from classmill.extract.text import SourceText

Position = tuple[int, int]


class View:
    """A namespace as it looks from inside one of its blocks.

    The compound statements around that block are open: what shares a branch with the viewer counts
    as unconditional, and what is in a branch that did not run is hidden.
    """

    def __init__(self, space: Namespace, block: Clause | None, outer: "View | None") -> None:
        self.space = space
        self.outer = outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.function_depth: int = (
            self.depth if space.is_function else outer.function_depth if outer else 0
        )
        self.opened: dict[Unit, int] = {}
        self.opaque = set(space.parameters)  # names whose values no statement can reproduce
        while block is not None:
            owner = block.owner
            self.opened[owner] = block.index
            self.opaque.update(owner.binds)
            for handler in getattr(owner.node, "handlers", [])[block.index - 1 : block.index]:
                self.opaque.add(handler.name)
            block = owner.block

    def find(
        self, name: str, before: Position | None, in_body: bool
    ) -> "tuple[View | None, list[Unit], Position | None]":
        """The view that holds the name, the statements that may give its value, and as of when.

        `before` is None for a use that may happen at any time. `in_body` is for a use inside the
        body of a definition that stands here. A view with no statements means an opaque name.
        """
        view: View | None = self
        while view is not None:
            space = view.space
            if space.is_class and (in_body or view is not self):
                if name in space.parameters:
                    return view, [], before
            elif name in view.opaque:
                return view, [], before
            elif name in space.binders:
                units = view.visible(space.binders[name], before)
                if units or space.is_function:
                    return view, units if before is None else view.still_bound(units), before
            if space.is_function:
                before = None
            view = view.outer
        return None, [], None

    def visible(self, units: list[Unit], before: Position | None) -> list[Unit]:
        if before is not None:
            units = [unit for unit in units if unit.bound_at <= before]
        if self.opened:
            units = [unit for unit in units if not any(map(self._hides, unit.blocks_around()))]
        return units

    def _hides(self, block: Clause) -> bool:
        taken = self.opened.get(block.owner, block.index)
        if taken == block.index:
            return False
        node = block.owner.node
        if isinstance(node, ast.If | ast.Match):
            return True
        handlers = range(1, len(getattr(node, "handlers", ())) + 1)
        return block.index in handlers or taken in handlers

    def still_bound(self, units: list[Unit]) -> list[Unit]:
        """The bindings that no later, unconditional one has replaced."""
        for position in range(len(units) - 1, 0, -1):
            unit = units[position]
            # `import a.b` adds to `a`, and `@f.setter` reads `f`, which pulls in the earlier one.
            replaces = unit.alias is None or "." not in unit.alias.name or unit.alias.asname
            if replaces and unit.bound_at != unit.start and not self.is_conditional(unit):
                return units[position:]
        return units

    def is_conditional(self, unit: Unit) -> bool:
        return unit.block is not None and unit.block.owner not in self.opened

    def closed_blocks(self, unit: Unit) -> Iterator[Clause]:
        return (block for block in unit.blocks_around() if block.owner not in self.opened)

    def movable(self, unit: Unit) -> Unit:
        """What must be copied to get the statement: a `try`, `with` or loop only works whole."""
        if unit.block is not None:
            for block in list(self.closed_blocks(unit)):
                if not block.owner.branches:
                    unit = block.owner
        return unit

    def module(self) -> "View":
        view = self
        while view.outer is not None:
            view = view.outer
        return view


class Views:
    """The views of one file, each made once."""

    def __init__(self, tree: ast.Module, source: SourceText) -> None:
        self.source = source
        self.module = Namespace(tree, source)
        self.top = View(self.module, None, None)
        self._spaces: dict[ast.stmt, Namespace] = {}
        self._views: dict[tuple[Namespace, Clause | None], View] = {(self.module, None): self.top}

    def of(self, path: list[nodes.Definition]) -> tuple[View, Unit]:
        """The view from the last of these nested definitions, and its own statement."""
        space, view = self.module, None
        for node in path:
            unit = space.definitions[node]
            key = space, unit.block
            if key not in self._views:
                self._views[key] = View(space, unit.block, view)
            view = self._views[key]
            if node is path[-1]:
                return view, unit
            if node not in self._spaces:
                self._spaces[node] = Namespace(node, self.source)
            space = self._spaces[node]
        raise ValueError("an empty path")


def imported_target(unit: Unit) -> tuple[str, ...]:
    assert unit.alias is not None
    return import_binding(unit.node, unit.alias)[1]
