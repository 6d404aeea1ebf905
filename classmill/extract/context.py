"""Choose the statements of a file that a class needs in order to run."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property

from classmill.extract.context_text import Renderer
from classmill.extract.locate import definitions_at
from classmill.extract.namespaces import Unit
from classmill.extract.records import ContextDraft
from classmill.extract.scopes import GLOBAL, Requirement, Usage
from classmill.extract.statements import is_type_checking, requirement_of
from classmill.extract.stdlib import IMPLICIT_NAMES
from classmill.extract.views import Position, View, Views
from classmill.extract.walk import Walker

# Where every class of a file needs every other, contexts grow with the square of its size.
MAX_CONTEXT_CHARACTERS_PER_FILE = 64 * 2**20

_GLOBAL_STATEMENT = re.compile(r"[ \t]*global[ \t]+([^#;]+)")


@dataclass(slots=True)
class _Needs:
    """What one statement needs directly."""

    units: list[tuple[str, Unit, View]] = field(default_factory=list)
    requirements: tuple[Requirement, ...] = ()
    unbound: set[str] = field(default_factory=set)
    builtins: set[str] = field(default_factory=set)
    is_broken: bool = False


class ContextBuilder:
    def __init__(self, views: Views, walker: Walker) -> None:
        self.views = views
        self.walker = walker
        self.renderer = Renderer(views.source, views.module.stars)
        self.budget = MAX_CONTEXT_CHARACTERS_PER_FILE
        self._usages: dict[ast.AST, Usage] = {}
        self._needs: dict[tuple[Unit, View], _Needs] = {}

    def draft(self, target: Unit, view: View, fields_read: set[str]) -> ContextDraft:
        if self.budget < 0:
            return ContextDraft(None, None, (), (), (), is_broken=True)
        chosen = {target: view}
        total = _Needs()
        name = target.node.name
        pending = [(target, view)]
        for mutator in view.visible(view.space.mutators.get(name, []), None):
            # `Colour.RED = Colour()` below the class, which reads it as `self.RED`.
            if _assigned_attribute(mutator) in fields_read and mutator.start > target.start:
                pending.append((view.movable(mutator), view))
        chosen.update(pending)
        self._close(target, pending, chosen, total)

        module, top = self.views.module, view.module()
        if module.stars and (total.unbound or total.builtins):
            stars = top.visible(module.stars, None)
            stars = [top.movable(star) for star in stars if total.unbound or not star.block]
            pending = [(star, top) for star in stars if star not in chosen]
            chosen.update(pending)
            self._close(target, pending, chosen, total)
        if view.outer is not None and self._names_collide(chosen, total):
            total.is_broken = True
        if module.future_annotations is not None:
            chosen[module.future_annotations] = top

        del chosen[target]
        before, after = self.renderer.split(chosen, target, view)
        self.budget -= len(before) + len(after)
        builtins = tuple(sorted(total.builtins)) if module.stars else ()
        unbound = tuple(sorted(total.unbound))
        return ContextDraft(before, after, total.requirements, unbound, builtins, total.is_broken)

    def _close(
        self,
        target: Unit,
        pending: list[tuple[Unit, View]],
        chosen: dict[Unit, View],
        total: _Needs,
    ) -> None:
        """Add all that the pending statements need, transitively."""
        requirements = set(total.requirements)
        own_name = target.node.name
        while pending:
            key = pending.pop()
            needs = self._needs.get(key) or self._needs.setdefault(key, self._find_needs(*key))
            requirements.update(needs.requirements)
            total.unbound |= needs.unbound
            total.builtins |= needs.builtins
            total.is_broken |= needs.is_broken
            for name, unit, view in needs.units:
                if unit in chosen:
                    continue
                # Where the class's name can mean this class, it means no other of that name.
                if name == own_name and unit.scope is target.scope and _means(needs, target, unit):
                    continue
                chosen[unit] = view
                pending.append((unit, view))
        total.requirements = tuple(requirements)

    def _usage(self, node: ast.stmt | ast.expr) -> Usage:
        if node not in self._usages:
            self._usages[node] = self.walker.usage(node)
        return self._usages[node]

    def _find_needs(self, unit: Unit, view: View) -> _Needs:
        needs = _Needs()
        runs = True
        for block in view.closed_blocks(unit):
            branches = block.owner.branches[: block.index + 1]
            for branch in branches:
                self._add_usage(needs, self._usage(branch.test), block.owner.start, view)
            runs &= not (block.index < len(branches) and is_type_checking(branches[-1].test))
        if unit.alias is None:
            usage = self._usage(unit.node)
            self._add_usage(needs, usage, unit.start, view)
            requirements = usage.requirements
        else:
            requirements = (
                () if unit.alias.name == "*" else (requirement_of(unit.node, unit.alias),)
            )
        if runs:
            needs.requirements = requirements
        return needs

    def _add_usage(self, needs: _Needs, usage: Usage, at: Position, view: View) -> None:
        for name in usage.now:
            self._add(needs, name, view, at, in_body=False)
        for name in usage.body_now:
            self._add(needs, name, view, at, in_body=True)
        for name in usage.hinted:
            self._add(needs, name, view, None, in_body=False)
        for name in usage.later:
            self._add(needs, name, view, None, in_body=True)
        for name in usage.optional:
            self._add(needs, name, view, None, in_body=True, optional=True)

    def _add(
        self,
        needs: _Needs,
        name: str,
        view: View,
        before: Position | None,
        in_body: bool,
        optional: bool = False,
    ) -> None:
        if name.startswith(GLOBAL):
            name, view = name.removeprefix(GLOBAL), view.module()
        home, units, before = view.find(name, before, in_body)
        if home is None:
            home, units = view.module(), self._global_setters.get(name, [])
            if name in IMPLICIT_NAMES:
                needs.builtins.add(name)
                return
            if not units and not optional:
                needs.unbound.add(name)
        elif not units and not optional:
            needs.is_broken = True
        if len(units) > 1:
            units = [unit for unit in units if not _is_script_only(unit, home)] or units
        if name in home.space.mutators and any(unit.alias is None for unit in units):
            mutators = home.visible(home.space.mutators[name], before)
            units = units + [unit for unit in mutators if not _is_script_only(unit, home)]
        needs.units += [(name, home.movable(unit), home) for unit in units]

    @cached_property
    def _global_setters(self) -> dict[str, list[Unit]]:
        """The definitions that may create a module-level name through `global`."""
        module, source = self.views.module, self.views.source
        setters: dict[str, list[Unit]] = {}
        if "global" not in source.text or not isinstance(module.node, ast.Module):
            return setters
        for number, line in enumerate(source.lines):
            found = "global" in line and _GLOBAL_STATEMENT.match(line)
            if found and (path := definitions_at(module.node, number)):
                for name in found[1].replace(",", " ").split():
                    if GLOBAL + name not in self._usage(path[0]).later:
                        setters.setdefault(name, []).append(module.definitions[path[0]])
        return setters

    def _names_collide(self, chosen: dict[Unit, View], total: _Needs) -> bool:
        """Whether lifting nested statements to module level would give one name two meanings."""
        homes: dict[str, ast.AST | None] = dict.fromkeys(total.builtins)
        needed = [
            (name, other) for key in chosen.items() for name, other, _ in self._needs[key].units
        ]
        if any(homes.setdefault(name, unit.scope) is not unit.scope for name, unit in needed):
            return True
        lifted = [unit for unit, view in chosen.items() if view.outer is not None]
        return any(homes.get(name, u.scope) is not u.scope for u in lifted for name in u.binds)


def _means(needs: _Needs, target: Unit, rival: Unit) -> bool:
    name = target.node.name
    is_rebinding = name in rival.binds or rival.bound_at == rival.start
    return is_rebinding and any(unit is target for _, unit, _ in needs.units)


def _assigned_attribute(unit: Unit) -> str | None:
    targets = getattr(unit.node, "targets", [None])
    return targets[0].attr if isinstance(targets[0], ast.Attribute) else None


def _is_script_only(unit: Unit, view: View) -> bool:
    for block in view.closed_blocks(unit):
        test = getattr(block.owner.node, "test", None)
        if block.index == 0 and isinstance(test, ast.Compare) and type(test.ops[0]) is ast.Eq:
            sides = (test.left, *test.comparators)
            if any(getattr(side, "value", None) == "__main__" for side in sides):
                return True
    return False
