"""From a class and the tests that reach it to a proven problem."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from classmill.environments.environment import Environments
from classmill.harness.base import Reach
from classmill.harness.project import ProjectHarness
from classmill.harness.suite import TEST_SECONDS
from classmill.mining.covering import choose_tests
from classmill.mining.projects.survey import SLOW_STEP
from classmill.mining.quoting import quotes_in_tree
from classmill.mining.specifying import specified
from classmill.problems.problem import Anatomy, InProject, Notes, Problem, Recipe
from classmill.proving.proof import Prover
from classmill.proving.rejection import RejectedError
from classmill.proving.strength import Strength, reached_by
from classmill.rewriting.blinding import emptied_in_tests
from classmill.rewriting.marks import MarkedCode
from classmill.sandbox.pool import Sandboxes
from classmill.selection.sampling import provenance_of, task_id_of
from classmill.store.results import Row

_MOST_VERIFICATIONS = 4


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
    docs: str | None,
    sandboxes: Sandboxes,
    _asker: object,
) -> Problem:
    """The proven problem, with the few of the tests in `home` that it needs."""
    harness = ProjectHarness(home, rules.environments, sandboxes)
    if fault := harness.setup_fault(0):
        raise RejectedError("environment", fault, is_final=False)
    home = structs.replace(home, preload=harness.modules_used())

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
    reaches = _fair_reaches(prover, home.tests)
    require_coverage(prover.marked, reached_by(reaches.values()), rules.gates, ", by fair tests")
    # Mutants cost the most, so the tests that fail together or in another order go first.
    failures = prover_of(reaches).failures_before_choosing(prover.seeds[:2])
    for _ in range(_MOST_VERIFICATIONS):
        reaches = {test: reach for test, reach in reaches.items() if test not in failures}
        if not reaches:
            break
        costs = [1 + reach.seconds // SLOW_STEP for reach in reaches.values()]
        chosen = choose_tests(prover_of(reaches), reaches, costs, rules.gates)
        if shortfall := chosen.strength.shortfall(rules.gates):
            raise RejectedError(*shortfall)
        prover = prover_of(chosen.reaches)
        if not (failures := prover.failures(prover.seeds)):
            count = len(chosen.reaches)
            recipe = Recipe([], ["project"], {"project": count})
            proof = prover.prove(count, chosen.strength, rules.gates)
            proven = replace(prover.problem, recipe=recipe, proof=proof)
            root = harness.environment.blueprint.root
            quotes = quotes_in_tree(harness.tree, root, chosen.reaches)
            return specified(prover, proven, chosen.reaches, chosen.free, quotes, rules.min_cases)
    raise RejectedError("stability", ": ".join(next(iter(failures.items()))))


def require_coverage(
    marked: MarkedCode, reached: Iterable[int], gates: Mapping[str, float], by: str = ""
) -> None:
    coverage = marked.coverage(set(reached))
    if shortfall := Strength(*coverage, mutants=0, mutation_score=1).shortfall(gates):
        raise RejectedError(shortfall[0], shortfall[1] + by)


def _fair_reaches(prover: Prover, tests: list[str]) -> dict[str, Reach]:
    """The tests that pass alone on a disguised class with no text, and fail on an empty one."""
    marked, alone = prover.marked, prover.disguised_reaches(tests, TEST_SECONDS, hides_source=True)
    if not (passing := [test for test, reach in alone.items() if reach.passed]):
        lacking = "text, docstrings, messages and private names"
        raise RejectedError("no_tests", f"none passes alone, without the class's {lacking}")
    emptied = prover.trace(emptied_in_tests(marked.code), passing, TEST_SECONDS / 3)
    found = {
        test: reach._replace(marks=reach.marks | (reach.at_import & marked.outside_methods))
        for test, reach in alone.items()
        # One that never ran has taken no time, and is no evidence.
        if reach.passed and emptied[test].seconds and not emptied[test].passed
    }
    if not found:
        raise RejectedError("no_tests", "none fails when its methods are emptied")
    return found
