"""Inheritance and coupling between the classes of one repository."""

from collections import Counter
from typing import Any

from classmill.extract.graphs import components
from classmill.extract.records import ClassFacts
from classmill.extract.resolve import Found
from classmill.extract.stdlib import BUILTIN_CLASSES

Target = int | str
_BUILTIN = "builtins."
_BUILTIN_ALIASES = dict.fromkeys(
    ("IOError", "EnvironmentError", "WindowsError"), _BUILTIN + "OSError"
)


class Hierarchy:
    """`references[n]` is what the references of class n's file resolved to."""

    def __init__(self, classes: list[ClassFacts], references: list[list[Found | None]]) -> None:
        self.classes = classes
        self.references = references
        self.bases: dict[Target, list[Target]] = {
            _BUILTIN + name: [_BUILTIN + base for base in builtin.bases]
            for name, builtin in BUILTIN_CLASSES.items()
        }
        self.own_methods: dict[Target, int] = {
            _BUILTIN + name: builtin.own_methods for name, builtin in BUILTIN_CLASSES.items()
        }
        for number, facts in enumerate(classes):
            found = [references[number][index] for index in facts.bases]
            self.bases[number] = [_base(one) for one in found if one and one.is_exact]
            self.own_methods[number] = len(facts.methods)
        self.depths = self._depths()
        self.derived = Counter(
            base for n in range(len(classes)) for base in set(self.bases[n]) if base != n
        )
        self.named = [self._project_classes_named(number) for number in range(len(classes))]
        self.fan_in = Counter(target for targets in self.named for target in targets)

    def _depths(self) -> dict[Target, int]:
        """The inheritance depth of each class. Those in a cycle see each other as unresolved."""
        depths: dict[Target, int] = {}
        for component in components(self.bases):
            found = {}
            for node in component:
                below = [depths.get(base, 0) for base in self.bases.get(node, ())]
                written = type(node) is int and self.classes[node].values["CountClassBase"]
                found[node] = 1 + max(below, default=0) if below or written else 0
            depths.update(found)
        return depths

    def ancestors(self, number: int) -> set[Target]:
        found: set[Target] = set()
        pending = list(self.bases[number])
        while pending:
            if (base := pending.pop()) not in found and base != number:
                found.add(base)
                pending += self.bases.get(base, ())
        return found

    def _is_within(self, inner: int, outer: int) -> bool:
        """Whether one class is, or is nested in, another. They are numbered in source order."""
        if inner < outer or self.references[inner] is not self.references[outer]:
            return False
        return bool(
            self.classes[inner].values["start_line"] <= self.classes[outer].values["end_line"]
        )

    def _project_classes_named(self, number: int) -> set[int]:
        facts, references = self.classes[number], self.references[number]
        found = (
            references[index]
            for index in (*facts.bases, *facts.named_in_methods, *facts.named_elsewhere)
        )
        targets = {one.target for one in found if one and type(one.target) is int}
        return {target for target in targets if not self._is_within(target, number)}

    def is_test_case(self, ancestors: set[Target]) -> bool:
        return any(
            base.endswith("TestCase")
            if isinstance(base, str)
            else self.classes[base].values["name"] == "TestCase"
            for base in ancestors
        )

    def metrics(self, number: int, ancestors: set[Target]) -> dict[str, Any]:
        found = (self.references[number][i] for i in self.classes[number].named_in_methods)
        coupled = {one.target for one in found if one and one.is_known_class and not one.is_alias}
        coupled -= {number, *ancestors}
        # Understand counts a class that a method defines and uses, but not one in the class body.
        project = sum(
            not (self.classes[target].is_member and self._is_within(target, number))
            for target in coupled
            if isinstance(target, int)
        )
        foreign = [target for target in coupled if isinstance(target, str)]
        inherited = sum([self.own_methods.get(base, 0) for base in ancestors])
        return {
            "CountClassCoupled": project + len(foreign),
            "CountClassCoupledModified": project,
            "CountClassDerived": self.derived[number],
            "CountDeclMethodAll": self.own_methods[number] + inherited,
            "MaxInheritanceTree": self.depths[number],
            "stdlib_classes_coupled": sum([not name.startswith(_BUILTIN) for name in foreign]),
            "fan_in": self.fan_in[number],
            "fan_out": len(self.named[number]),
        }


def _base(found: Found) -> Target:
    if isinstance(found.target, str) and not found.is_known_class:
        return _BUILTIN_ALIASES.get(found.target.lstrip("."), found.target)
    return found.target
