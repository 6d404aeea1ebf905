"""How much of a class tests reach, how many of its mutants they catch, and the gates on both."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from classmill.harness.base import Reach
from classmill.proving.mutants import Mutant
from classmill.rewriting.marks import MarkedCode


class Strength(NamedTuple):
    line_coverage: float
    branch_coverage: float
    mutants: int
    mutation_score: float

    def shortfall(self, gates: Mapping[str, float]) -> tuple[str, str] | None:
        """The first gate that it fails, and why."""
        for setting, least in gates.items():
            if (value := getattr(self, name := setting.removeprefix("min_"))) < least:
                return name, f"{value:.3f} is under {least:g}"
        return None


def reached_by(reaches: Collection[Reach]) -> set[int]:
    return {mark for reach in reaches for mark in reach.marks}


def strength_of(
    marked: MarkedCode, reaches: Collection[Reach], killers: Mapping[Mutant, str | None]
) -> Strength:
    """With no mutant tried, none counts as caught."""
    lines, branches = marked.coverage(reached_by(reaches))
    caught = sum(killer is not None for killer in killers.values())
    return Strength(lines, branches, len(killers), caught / len(killers) if killers else 0)
