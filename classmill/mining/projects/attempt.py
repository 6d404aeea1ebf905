"""From a class and the tests that reach it to a proven problem."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from classmill.environments.environment import Environments
from classmill.harness.base import Reach
from classmill.harness.inside.jobs import file_of
from classmill.harness.project import ProjectHarness
from classmill.harness.suite import TEST_SECONDS
from classmill.mining.covering import Chosen, choose_tests
from classmill.mining.projects.reaching import SLOW_STEP
from classmill.mining.quoting import Quote, quotes_in_tree
from classmill.mining.specifying import specified
from classmill.problems.problem import Anatomy, InProject, Notes, Problem, Recipe
from classmill.proving.demands import tests_demanding
from classmill.proving.proof import Prover
from classmill.proving.rejection import RejectedError
from classmill.proving.strength import Strength, reached_by
from classmill.rewriting.blinding import emptied_in_tests
from classmill.rewriting.marks import MarkedCode
from classmill.sandbox.pool import Sandboxes
from classmill.selection.sampling import provenance_of, task_id_of
from classmill.store.results import Row

_MOST_VERIFICATIONS = 6


@dataclass(frozen=True)
class ProjectRules:
    """All that an attempt knows of the settings, and so all that its resume key must hold."""

    gates: dict[str, float]
    timeout: float
    environments: Environments
    min_cases: int


def mine_in_project(
    rules: ProjectRules,
    row: Row,
    home: InProject,
    more_tests: list[str],
    docs: str | None,
    sandboxes: Sandboxes,
    _asker: object,
) -> Problem:
    """The few tests in `home` must pass the gates. Then all that are fair decide the problem."""
    harness = ProjectHarness(home, rules.environments, sandboxes)
    if fault := harness.setup_fault(0):
        raise RejectedError("environment", fault, is_final=False)
    home = structs.replace(home, preload=harness.modules_used())
    root = harness.environment.blueprint.root

    def prover_of(tests: Iterable[str]) -> Prover:
        problem = Problem(
            task_id_of(row),
            row["name"],
            home.cut.stub,
            home.cut.code,
            structs.replace(home, tests=list(tests)),
            provenance=provenance_of(row),
            anatomy=Anatomy(call_depth=row["call_depth"]),
            notes=Notes(project_docs=docs),
        )
        return Prover(problem, rules.environments, sandboxes, rules.timeout)

    prover = prover_of(home.tests)
    reaches, why_not = _fair_reaches(prover, home.tests)
    if not reaches:
        raise RejectedError("no_tests", why_not)
    require_coverage(prover.marked, reached_by(reaches.values()), rules.gates, ", by fair tests")
    # Mutants cost the most, so the tests that fail together or in another order go first.
    failures = prover_of(reaches).failures_before_choosing(prover.seeds[:2])
    chosen, more = None, None
    for _ in range(_MOST_VERIFICATIONS):
        if not (reaches := _without(reaches, failures)):
            break
        if chosen is None or failures.keys() & chosen.reaches.keys():
            costs = [1 + reach.seconds // SLOW_STEP for reach in reaches.values()]
            chosen = choose_tests(prover_of(reaches), reaches, costs, rules.gates)
            if shortfall := chosen.strength.shortfall(rules.gates):
                raise RejectedError(*shortfall)
        more = _without(_fair_reaches(prover, more_tests)[0] if more is None else more, failures)
        every = _keenest_first(chosen, reaches | more)
        every = _without(
            every,
            _prying(prover, quotes_in_tree(harness.tree, root, every)) - chosen.reaches.keys(),
        )
        if failures := (prover := prover_of(every)).failures(prover.seeds):
            # Where a needed test fails among the others, it may be they that disturb it.
            if failures.keys() <= chosen.reaches.keys() and more:
                failures, unplaced = dict.fromkeys(more, "it disturbs another"), len(more)
                left_out = None if home.tests_left_out is None else home.tests_left_out + unplaced
                home = structs.replace(home, tests_left_out=left_out)
            continue
        recipe = Recipe([], ["project"], {"project": len(every)})
        proof = prover.prove(len(every), _strength_with(every, chosen, prover), rules.gates)
        proven = replace(prover.problem, recipe=recipe, proof=proof)
        quotes = quotes_in_tree(harness.tree, root, every)
        problem = specified(prover, proven, every, chosen.free, quotes, rules.min_cases)
        # A test that demands what no prompt can show is not fair. It goes, unless it is needed.
        hidden = problem.proof.hidden_requirements
        unfair = tests_demanding(prover, every, hidden) if hidden else set()
        if not unfair or unfair & chosen.reaches.keys():
            return problem
        failures = dict.fromkeys(unfair, "it demands what the prompt does not show")
    raise RejectedError("stability", ": ".join(next(iter(failures.items()))))


def _without(reaches: Mapping[str, Reach], tests: Collection[str]) -> dict[str, Reach]:
    """A file that is named stands for all its tests."""
    return {t: one for t, one in reaches.items() if t not in tests and file_of(t) not in tests}


def _prying(prover: Prover, quotes: Mapping[str, Quote]) -> set[str]:
    """The tests that call a private method of which the prompt says nothing but its signature."""
    private = (one for one in prover.asked if re.fullmatch(r"_\w*(?<!__)", one.name))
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


def require_coverage(
    marked: MarkedCode, reached: Iterable[int], gates: Mapping[str, float], by: str = ""
) -> None:
    coverage = marked.coverage(set(reached))
    if shortfall := Strength(*coverage, mutants=0, mutation_score=1).shortfall(gates):
        raise RejectedError(shortfall[0], shortfall[1] + by)


def _fair_reaches(prover: Prover, tests: list[str]) -> tuple[dict[str, Reach], str]:
    """Those that pass alone on a disguised class and fail on an empty one; or why none does."""
    marked, alone = prover.marked, prover.disguised_reaches(tests, TEST_SECONDS, hides_source=True)
    if not (passing := [test for test, reach in alone.items() if reach.passed]):
        lacking = "text, docstrings, messages and private names"
        return {}, f"none passes alone, without the class's {lacking}"
    emptied = prover.trace(emptied_in_tests(marked.code), passing, TEST_SECONDS / 3)
    found = {
        test: reach._replace(marks=reach.marks | (reach.at_import & marked.outside_methods))
        for test, reach in alone.items()
        # One that never ran has taken no time, and is no evidence.
        if reach.passed and emptied[test].seconds and not emptied[test].passed
    }
    return found, "none fails when its methods are emptied"
