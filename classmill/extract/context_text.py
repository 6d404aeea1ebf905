"""Write the statements that a class needs as module-level code."""

import ast
from itertools import groupby
from operator import attrgetter

from classmill.extract.namespaces import Unit
from classmill.extract.skeleton import header_of
from classmill.extract.statements import imported_module
from classmill.extract.syntax.nodes import Definition
from classmill.extract.text import SourceText, move
from classmill.extract.views import View

# Around the number of a star import. Source text never holds a null character.
STAR_MARK = "\0"
_LINE_WIDTH = 88


def from_import(module: str, names: list[str], indent: str = "") -> str:
    line = f"{indent}from {module} import {', '.join(names)}"
    if len(line) <= _LINE_WIDTH:
        return line
    listed = "".join(f"{indent}    {name},\n" for name in names)
    return f"{indent}from {module} import (\n{listed}{indent})"


class Renderer:
    def __init__(self, source: SourceText, stars: list[Unit]) -> None:
        self.source = source
        self.stars = stars
        self._texts: dict[tuple[Unit, str], str] = {}

    def split(self, chosen: dict[Unit, View], target: Unit, view: View) -> tuple[str, str]:
        """The code above and below the class, spaced so that the three can just be added up."""
        inside: dict[Unit, dict[int, set[Unit]]] = {}
        outermost = set()
        for unit, home in chosen.items():
            if unit.block is not None:
                for block in list(home.closed_blocks(unit)):
                    inside.setdefault(block.owner, {}).setdefault(block.index, set()).add(unit)
                    unit = block.owner  # noqa: PLW2901
            outermost.add((home.depth, unit.start, unit))
        above: list[Unit] = []
        below: list[Unit] = []
        for depth, start, unit in sorted(outermost, key=lambda entry: entry[:2]):
            # All that is outside a function has run before a class inside it is made.
            is_above = depth < view.function_depth or start < target.start
            (above if is_above else below).append(unit)
        before, after = self._join(above, inside, ""), self._join(below, inside, "")
        return before and before + "\n\n\n", after and "\n\n\n" + after + "\n"

    def _join(
        self, units: list[Unit], inside: dict[Unit, dict[int, set[Unit]]], indent: str
    ) -> str:
        pieces: list[str] = []
        previous = ""
        for node, group in groupby(units, attrgetter("node")):
            first, *others = group
            if first.alias is not None:
                kind, text = "import", self._import(first, others, indent)
            elif first in inside:
                kind, text = "if", self._pruned_if(first, inside, indent)
            else:
                kind = "definition" if isinstance(node, Definition) else "other"
                text = self._whole(first, indent)
            if previous:
                blank_lines = 2 if "definition" in (kind, previous) else int(kind != previous)
                pieces.append("\n" * (1 + min(blank_lines, 1 if indent else 2)))
            pieces.append(text)
            previous = kind
        return "".join(pieces)

    def _import(self, first: Unit, others: list[Unit], indent: str) -> str:
        assert first.alias is not None
        if first.alias.name == "*":
            return indent + self._mark(first)
        aliases = [unit.alias for unit in (first, *others) if unit.alias]
        names = [f"{a.name} as {a.asname}" if a.asname else a.name for a in aliases]
        if isinstance(first.node, ast.Import):
            return f"{indent}import {', '.join(names)}"
        return from_import(imported_module(first.node, first.alias), names, indent)

    def _mark(self, star: Unit) -> str:
        return f"{STAR_MARK}{self.stars.index(star)}{STAR_MARK}"

    def _whole(self, unit: Unit, indent: str) -> str:
        if (unit, indent) not in self._texts:
            text = self.source.statement(unit.node, indent)
            for star in self.stars:
                if any(block.owner is unit for block in star.blocks_around()):
                    text = text.replace(self.source.statement(star.node), self._mark(star), 1)
            self._texts[unit, indent] = text
        return self._texts[unit, indent]

    def _pruned_if(self, unit: Unit, inside: dict[Unit, dict[int, set[Unit]]], indent: str) -> str:
        kept, lines = inside[unit], []
        for index in range(max(kept) + 1):
            if index < len(unit.branches):
                lines.append(move(header_of(self.source, unit.branches[index]), indent))
            else:
                lines.append(indent + "else:")
            body = sorted(kept.get(index, ()), key=attrgetter("start"))
            lines.append(self._join(body, inside, indent + "    ") or indent + "    pass")
        return "\n".join(lines)
