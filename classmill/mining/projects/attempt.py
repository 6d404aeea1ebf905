"""From a cut and the tests that reach it to a proven problem."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, replace

from msgspec import structs

from classmill.core.sizes import METHOD
from classmill.environments.environment import Environments
from classmill.harness.base import Reach
from classmill.harness.inside.jobs import file_of
from classmill.harness.project import ProjectHarness
from classmill.harness.suite import TEST_SECONDS
from classmill.mining.covering import Chosen, choose_tests
from classmill.mining.giving import weak_methods
from classmill.mining.projects.reaching import SLOW_STEP
from classmill.mining.quoting import Quote, quotes_in_tree
from classmill.mining.specifying import require_cases, specified, underspecified
from classmill.problems.code import Function, is_private
from classmill.problems.giving import giving
from classmill.problems.problem import InProject, Problem, Recipe
from classmill.problems.skeletons import parts_of
from classmill.proving.demands import tests_demanding
from classmill.proving.mutants import Mutant
from classmill.proving.proof import Prover
from classmill.proving.rejection import RejectedError
from classmill.proving.strength import Strength, reached_by
from classmill.rewriting.blinding import emptied_in_tests
from classmill.sandbox.pool import Sandboxes

_MOST_ROUNDS, _SLOWER_WHEN_EMPTIED = 8, 4
_HANDFUL, _MOST_EMPTIED_ALONE = 30, 60  # tests


@dataclass(frozen=True)
class ProjectRules:
    """All that an attempt knows of the settings, and so all that its resume key must hold."""

    gates: dict[str, float]
    timeout: float
    environments: Environments
    min_cases: int
    keeps_underspecified: bool


def mine_in_project(
    rules: ProjectRules, draft: Problem, more_tests: list[str], sandboxes: Sandboxes, _asker: object
) -> Problem:
    """The draft's few tests must pass the gates. Then all that are fair decide the problem."""
    attempt = _Attempt(rules, draft, more_tests, sandboxes)
    try:
        return attempt.settled(drops_needed=True)
    except RejectedError:
        if not attempt.hidden:
            raise
    if not rules.keeps_underspecified:
        raise underspecified(attempt.hidden)
    return attempt.settled(drops_needed=False)


class _Attempt:
    """Drops one unfit test after another, until those that are left prove the problem."""

    def __init__(
        self, rules: ProjectRules, draft: Problem, more_tests: list[str], sandboxes: Sandboxes
    ) -> None:
        assert isinstance(draft.home, InProject)
        self._rules, self._more_tests, self._sandboxes = rules, more_tests, sandboxes
        self._harness = ProjectHarness(draft.home, rules.environments, sandboxes)
        if fault := self._harness.setup_fault(0):
            raise RejectedError("environment", fault, is_final=False)
        self._left_out = draft.home.tests_left_out
        self._draft = self._prover(draft, draft.home.tests)
        # To start pytest again for a handful would cost more than to try them in vain.
        early = more_tests if len(more_tests) <= _HANDFUL else []
        if not (fair := self._fair([*draft.home.tests, *early])):
            lacking = "text, docstrings, messages and private names"
            raise RejectedError("no_tests", f"none passes alone, without its {lacking}")
        has_all = early == more_tests
        if draft.size == METHOD:  # most fail here, before the emptied cut has cost anything
            self._require_enough(fair, has_all)
        if not (watchful := _watchful(self._draft, fair)):
            raise RejectedError("no_tests", "none fails when its methods are emptied")
        kept = _deciding(self._draft, fair, watchful)
        self._require_enough(kept, has_all)
        self._few = {test: one for test, one in kept.items() if test not in early} or kept
        self._more = _without(kept, self._few) if has_all else None
        self._killers: dict[Mutant, str | None] = {}
        self._unstable: dict[str, str] = {}
        self.hidden: list[str] = []  # what the tests that it has needed and dropped demand
        if draft.size != METHOD:  # mutants cost the most, so tests that fail together go first
            prover = self._prover(draft, self._few)
            self._unstable = prover.failures_before_choosing(prover.seeds[:2])

    def _prover(self, problem: Problem, tests: Iterable[str]) -> Prover:
        home = structs.replace(problem.home, tests=list(tests), tests_left_out=self._left_out)
        rules = self._rules
        return Prover(
            replace(problem, home=home), rules.environments, self._sandboxes, rules.timeout
        )

    def _weak_methods(self, reaches: Mapping[str, Reach]) -> list[Function]:
        draft, reached = self._draft, reached_by(reaches.values())
        gates = self._rules.gates
        return weak_methods(draft.marked, draft.unwritten, reached, gates, ", by fair tests")

    def _require_enough(self, reaches: Mapping[str, Reach], has_all: bool) -> None:
        """The gates that cost no run. Cases can be counted only with all the tests."""
        self._weak_methods(reaches)
        if has_all:
            require_cases(reaches, self._rules.min_cases)

    def _choose(self, dropped: Collection[str]) -> tuple[Problem, Chosen]:
        """The draft with its weakly tested methods given, and the tests that the rest needs."""
        if not (reaches := _without(self._few | (self._more or {}), dropped)):
            raise self._instability()
        given, gates = giving(self._draft.problem, self._weak_methods(reaches)), self._rules.gates
        costs = [1 + reach.seconds // SLOW_STEP for reach in reaches.values()]
        chosen = choose_tests(self._prover(given, reaches), reaches, costs, gates, self._killers)
        if shortfall := chosen.strength.shortfall(gates):
            raise RejectedError(*shortfall)
        return given, chosen

    def _instability(self) -> RejectedError:
        causes = (f"{test}: {cause}" for test, cause in self._unstable.items())
        return RejectedError("stability", next(causes, "its tests do not settle"))

    def _quotes(self, tests: Iterable[str]) -> dict[str, Quote]:
        return quotes_in_tree(self._harness.tree, self._harness.environment.blueprint.root, tests)

    def _fair(self, tests: list[str]) -> dict[str, Reach]:
        timed = {test for test, quote in self._quotes(tests).items() if quote.demands_speed}
        return _passing_in_disguise(self._draft, [test for test in tests if test not in timed])

    def settled(self, drops_needed: bool) -> Problem:
        """Unless it `drops_needed` tests, their demands stay as hidden requirements."""
        unfair: set[str] = set()
        given, chosen = self._choose(self._unstable)
        for _ in range(_MOST_ROUNDS):
            dropped = {*unfair, *self._unstable}
            if _without(chosen.reaches, dropped) != chosen.reaches:
                given, chosen = self._choose(dropped)
            if self._more is None:
                fair = self._fair(self._more_tests)
                self._more = _deciding(self._draft, fair, _watchful(self._draft, fair))
            every = _keenest_first(chosen, _without(self._few | self._more, dropped))
            quotes = self._quotes(every)
            every = _without(every, _prying(self._draft, quotes) - chosen.reaches.keys())
            prover, quotes = (
                self._prover(given, every),
                {t: quotes[t] for t in every if t in quotes},
            )
            problem = specified(
                prover, prover.problem, every, chosen.free, quotes, self._rules.min_cases
            )
            # A test that demands what no prompt can show is not fair.
            hidden = problem.proof.hidden_requirements or []
            demanding = tests_demanding(prover, every, hidden) if hidden else set()
            is_needed = bool(demanding & chosen.reaches.keys())
            if demanding and (drops_needed or not is_needed):
                self.hidden = self.hidden or (hidden if is_needed else [])
                unfair |= demanding
            elif self._is_stable(final := prover.of(problem), chosen):
                return self._proven(final, _strength_with(every, chosen, prover))
        raise self._instability()

    def _is_stable(self, prover: Prover, chosen: Chosen) -> bool:
        failures = prover.failures(prover.seeds)
        others = (self._more or {}).keys() & set(prover.problem.home.tests) - chosen.reaches.keys()
        # Where a needed test fails among the others, it may be they that disturb it.
        if failures and others and failures.keys() <= chosen.reaches.keys():
            failures = dict.fromkeys(sorted(others), "it disturbs another")
            self._left_out = None if self._left_out is None else self._left_out + len(others)
        if "setup" in failures:
            raise RejectedError("environment", failures["setup"], is_final=False)
        self._unstable = failures | self._unstable
        return not failures

    def _proven(self, prover: Prover, strength: Strength) -> Problem:
        problem, count = prover.problem, len(prover.problem.home.tests)
        proof = replace(
            prover.prove(count, strength, self._rules.gates),
            cases=problem.proof.cases,
            hidden_requirements=problem.proof.hidden_requirements,
        )
        return replace(problem, recipe=Recipe([], ["project"], {"project": count}), proof=proof)


def _without(reaches: Mapping[str, Reach], tests: Collection[str]) -> dict[str, Reach]:
    """A file that is named stands for all its tests."""
    return {t: one for t, one in reaches.items() if t not in tests and file_of(t) not in tests}


def _prying(prover: Prover, quotes: Mapping[str, Quote]) -> set[str]:
    """The tests that call a private method of which the prompt says nothing but its signature."""
    private = (one for one in prover.asked if is_private(one.name))
    names = [one.name for one in private if not ast.get_docstring(one)]
    calls = re.compile(rf"\.(?:{'|'.join(names)})\(")
    return {test for test, quote in quotes.items() if names and calls.search(quote.test)}


def _keenest_first(chosen: Chosen, reaches: Mapping[str, Reach]) -> dict[str, Reach]:
    """So that a reward, which stops at the first failure, finds a wrong answer out soon."""
    ranked = sorted(reaches, key=lambda test: (-chosen.catches[test], test not in chosen.reaches))
    return {test: reaches[test] for test in ranked}


def _strength_with(every: Mapping[str, Reach], chosen: Chosen, prover: Prover) -> Strength:
    added, total = _without(every, chosen.reaches), chosen.strength.mutants
    killers = prover.killers(added, mutants=chosen.survivors) if added else {}
    missed = len(chosen.survivors) - sum(map(bool, killers.values()))
    coverage = prover.marked.coverage(reached_by(every.values()))
    return Strength(*coverage, total, (total - missed) / total if total else 0)


def _passing_in_disguise(prover: Prover, tests: list[str]) -> dict[str, Reach]:
    """Those that pass alone on a disguised cut."""
    found = prover.disguised_reaches(tests, TEST_SECONDS, hides_source=True) if tests else {}
    return {
        test: reach._replace(marks=reach.marks | (reach.at_import & prover.marked.outside_methods))
        for test, reach in found.items()
        if reach.passed
    }


def _deciding(prover: Prover, fair: Mapping[str, Reach], watchful: Set[str]) -> dict[str, Reach]:
    """A test that an emptied cut passes may still demand None, no error or no effect.

    So it decides too. But a table would pass it without an entry, so its calls are no cases.
    """
    to_write = {mark for method in prover.unwritten for mark in prover.marked.inside(method)}
    to_write -= prover.marked.outside_methods
    return {
        test: reach if test in watchful else reach._replace(cases=frozenset())
        for test, reach in fair.items()
        if test in watchful or reach.marks & to_write
    }


def _watchful(prover: Prover, reaches: Mapping[str, Reach]) -> set[str]:
    """Those that fail on an emptied cut."""
    if not (tests := list(reaches)):
        return set()
    parts = parts_of(prover.problem, emptied_in_tests(prover.marked.code))
    is_each_alone = len(tests) <= _MOST_EMPTIED_ALONE
    # Many hang there, and each waits out this limit.
    seconds = min(_SLOWER_WHEN_EMPTIED * max(one.seconds for one in reaches.values()) + 0.1, 1)
    emptied = prover.harness.trace(parts, tests, seconds, False, is_each_alone)
    # One that never ran has taken no time, and is no evidence.
    return {test for test, one in emptied.items() if one.seconds and not one.passed}
