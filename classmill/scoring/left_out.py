"""Which project problems are decided by fewer tests than reach them."""

from classmill.core.sizes import CLASS
from classmill.harness.base import Harness
from classmill.problems.problem import InProject, Problem
from classmill.scoring.others import sighting_of


def tests_left_out(problem: Problem, harness: Harness, benchmark: str) -> str | None:
    """What a user should know of it. Where mining has not counted them, the suite is run."""
    if not isinstance(home := problem.home, InProject):
        return None
    flag = "--in-project" if problem.size == CLASS else f"--size {problem.size}"
    again = f"`classmill bench mine {benchmark}-2 {flag}` mines it again"
    if home.tests_left_out is not None:
        why = f"{home.tests_left_out:,} of its tests did not fit in problem_test_seconds"
        return f"{why}. With more, {again}" if home.tests_left_out else None
    sighting, own = sighting_of(problem, harness), set(home.tests)
    others = [test for test in sighting.passing if not (sighting.needs_no_cut[test] or test in own)]
    why = f"{len(others):,} more of its project's tests could decide it, if they are fair"
    return f"{why}. With suite_seconds enough for the whole suite, {again}" if others else None
