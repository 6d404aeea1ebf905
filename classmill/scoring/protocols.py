"""The three ways from a reply to code, and from its tests' outcomes to verdicts. None runs code."""

from collections.abc import Collection
from functools import cached_property

from classmill.answers.replies.code import find_code
from classmill.answers.replies.published import classeval_code, classeval_pro_code
from classmill.harness.outcomes import (
    Execution,
    GroupRun,
    Outcome,
    described,
    failed_fixtures,
    not_run,
)
from classmill.problems.code import find_class, methods_of, tree_of
from classmill.problems.names import free_names
from classmill.problems.problem import Problem
from classmill.problems.skeletons import stub_of

REFERENCE_SECONDS = 60
_SLOWER_THAN_REFERENCE = 4
_NO_TEST = "no test is run"
_SET_UP = (".setUpClass", ".setUpModule")
_NOT_EXPECTED = ("skipped", "expected_failure")


class Strict:
    """The protocol, for one problem. The others differ from it where they override."""

    leaves_out_broken = True

    def __init__(self, problem: Problem, timeout: float, is_incoder: bool = False) -> None:
        self.problem, self.timeout, self.is_incoder = problem, timeout, is_incoder
        self.stub = stub_of(problem)
        self.methods = list(methods_of(find_class(self.stub, problem.class_name)))

    @cached_property
    def _used_by_tests(self) -> set[str]:
        return free_names(tree) if (tree := tree_of(self.problem.test)) else set()

    def code_of(self, reply: str) -> str:
        return find_code(reply, self.problem.class_name, self.methods, self._used_by_tests)

    def reference_limits(self, groups: Collection[str]) -> dict[str, float]:
        return dict.fromkeys(groups, max(self.timeout, REFERENCE_SECONDS))

    def limits(self, reference: Execution) -> dict[str, float]:
        """The groups that an answer must pass, with the seconds that each may take."""
        return {
            name: max(self.timeout, _SLOWER_THAN_REFERENCE * run["seconds"])
            for name, run in reference.items()
            if expected_tests(run)
        }

    def verdict(self, run: GroupRun, reference: GroupRun, /) -> str:
        outcomes = [one["outcome"] for one in outcomes_of(run, reference).values()]
        if run["ending"] == "done" and set(outcomes) == {"passed"}:
            return "success"
        if "passed" in outcomes:
            return "partial_success"
        return "fail" if "failed" in outcomes else "error"

    def passes(self, execution: Execution, reference: Execution) -> bool:
        return all(self.verdict(run, reference[n]) == "success" for n, run in execution.items())

    def reference_fault(self, reference: Execution) -> str | None:
        for name, run in reference.items():
            if run["ending"] != "done":
                return f"{name}: {described(run['error'])}"
            for test_id, outcome in outcomes_of(run, run).items():
                if outcome["outcome"] != "passed":
                    return f"{test_id}: {described(outcome)}"
        return None if any(map(expected_tests, reference.values())) else _NO_TEST


class ClassEval(Strict):
    leaves_out_broken = False

    def code_of(self, reply: str) -> str:
        return classeval_code(reply, self.is_incoder)

    def reference_limits(self, groups: Collection[str]) -> dict[str, float]:
        return dict.fromkeys(groups, self.timeout)

    def limits(self, reference: Execution) -> dict[str, float]:
        return dict.fromkeys(reference, self.timeout)

    def verdict(self, run: GroupRun, _reference: GroupRun, /) -> str:
        """By `unittest`'s counts, in which each subtest and each fixture may fail."""
        started = sum("seconds" in one for one in run["outcomes"].values())
        parts = [part for one in run["outcomes"].values() for part in one.get("parts", ())]
        errors, failures = parts.count("error"), parts.count("failed")
        if run["ending"] != "done" or started in (0, errors):
            return "error"
        if errors + failures == 0:
            return "success"
        return "partial_success" if errors + failures < started else "fail"

    def reference_fault(self, reference: Execution) -> str | None:
        empty = (f"{name}: it has no tests" for name, run in reference.items() if not run["listed"])
        return super().reference_fault(reference) or next(empty, None)


class ClassEvalPro(ClassEval):
    def code_of(self, reply: str) -> str:
        return classeval_pro_code(reply, self.is_incoder)


class Unfiltered(Strict):
    """Pynguin's suites as OpenClassGen used them: all count, even with only expected failures."""

    leaves_out_broken = False

    def limits(self, reference: Execution) -> dict[str, float]:
        return dict.fromkeys(reference, self.timeout) | super().limits(reference)

    def verdict(self, run: GroupRun, reference: GroupRun, /) -> str:
        outcomes, as_expected = (
            {n: one["outcome"] for n, one in own["outcomes"].items() if one["outcome"] != "not_run"}
            for own in (run, reference)
        )
        if "expected_failure" not in as_expected.values():
            return super().verdict(run, reference)
        agreed = [
            outcomes.get(name) == (one if one == "expected_failure" else "passed")
            for name, one in as_expected.items()
        ]
        if run["ending"] == "done" and all(agreed):
            return "success"
        return "partial_success" if any(agreed) else "fail" if outcomes else "error"

    def reference_fault(self, reference: Execution) -> str | None:
        fault = super().reference_fault(reference)
        return None if fault == _NO_TEST else fault


PROTOCOLS = {"strict": Strict, "classeval": ClassEval, "classeval-pro": ClassEvalPro}


def protocol_for(name: str, problem: Problem, timeout: float, is_incoder: bool = False) -> Strict:
    is_unfiltered = name == "strict" and problem.recipe.unfiltered
    return (Unfiltered if is_unfiltered else PROTOCOLS[name])(problem, timeout, is_incoder)


def expected_tests(reference: GroupRun) -> list[str]:
    """Not those that the reference skips, singly or with its whole class."""
    outcomes = {name: one["outcome"] for name, one in reference["outcomes"].items()}
    if any(one == "skipped" and name.endswith(_SET_UP) for name, one in outcomes.items()):
        return []
    return [name for name in reference["listed"] if outcomes[name] not in _NOT_EXPECTED]


def outcomes_of(run: GroupRun, reference: GroupRun) -> dict[str, Outcome]:
    """One for each expected test, whether or not it ran, and for each fixture that failed."""
    expected, missing = expected_tests(reference if reference["listed"] else run), not_run(run)
    return {name: run["outcomes"].get(name, missing) for name in expected} | failed_fixtures(run)
