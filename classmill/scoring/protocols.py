"""The three ways from a reply to code, and from its tests' outcomes to verdicts. None runs code."""

from collections.abc import Collection
from functools import cached_property

from classmill.answers.replies.code import find_code
from classmill.answers.replies.published import classeval_code, classeval_pro_code
from classmill.answers.sheet import Given, Programs, programs_in
from classmill.harness.inside.outcomes import (
    Execution,
    GroupRun,
    described,
)
from classmill.problems.code import find_class, methods_of, tree_of
from classmill.problems.names import free_names
from classmill.problems.problem import InProject, Problem
from classmill.problems.skeletons import stub_of
from classmill.scoring.inside.judge import (
    NO_TEST,
    Rule,
    expected_tests,
    limits_from,
    outcomes_of,
    strict_rule,
    unfiltered_rule,
)

REFERENCE_SECONDS = 60


class Strict:
    """The protocol, for one problem. The others differ from it where they override."""

    leaves_out_broken = True
    rule: Rule = staticmethod(strict_rule)

    def __init__(self, problem: Problem, timeout: float, is_incoder: bool = False) -> None:
        self.problem, self.timeout, self.is_incoder = problem, timeout, is_incoder
        self.stub = stub_of(problem)
        self.methods = list(methods_of(find_class(self.stub, problem.class_name)))

    def code_of(self, reply: str, /) -> str:
        """The program for a problem that stands alone."""
        return find_code(reply, self.problem.class_name, self.methods, self._used_by_tests)

    @cached_property
    def _used_by_tests(self) -> set[str]:
        return free_names(tree) if (tree := tree_of(self.problem.module.test)) else set()

    def given(self, answer: str | Given) -> Given:
        """A text is a reply."""
        if not isinstance(answer, str):
            return answer
        if isinstance(self.problem.home, InProject):
            return programs_in(answer, self.problem)
        return Programs((self.code_of(answer),))

    def reference_limits(self, groups: Collection[str]) -> dict[str, float]:
        return dict.fromkeys(groups, max(self.timeout, REFERENCE_SECONDS))

    def limits(self, reference: Execution) -> dict[str, float]:
        return limits_from(reference, self.timeout)

    def reference_fault(self, reference: Execution) -> str | None:
        for name, run in reference.items():
            if run["ending"] != "done":
                return f"{name}: {described(run['error'])}"
            for test_id, outcome in outcomes_of(run, run).items():
                if outcome["outcome"] != "passed":
                    return f"{test_id}: {described(outcome)}"
        return None if any(map(expected_tests, reference.values())) else NO_TEST


def _unittest_rule(run: GroupRun, _reference: GroupRun) -> str:
    """By `unittest`'s counts, in which each subtest and each fixture may fail."""
    started = sum("seconds" in one for one in run["outcomes"].values())
    parts = [part for one in run["outcomes"].values() for part in one.get("parts", ())]
    errors, failures = parts.count("error"), parts.count("failed")
    if run["ending"] != "done" or started in (0, errors):
        return "error"
    if errors + failures == 0:
        return "success"
    return "partial_success" if errors + failures < started else "fail"


class ClassEval(Strict):
    leaves_out_broken, rule = False, staticmethod(_unittest_rule)

    def code_of(self, reply: str, /) -> str:
        return classeval_code(reply, self.is_incoder)

    def reference_limits(self, groups: Collection[str]) -> dict[str, float]:
        return dict.fromkeys(groups, self.timeout)

    def limits(self, reference: Execution) -> dict[str, float]:
        return dict.fromkeys(reference, self.timeout)

    def reference_fault(self, reference: Execution) -> str | None:
        empty = (f"{name}: it has no tests" for name, run in reference.items() if not run["listed"])
        return super().reference_fault(reference) or next(empty, None)


class ClassEvalPro(ClassEval):
    def code_of(self, reply: str, /) -> str:
        return classeval_pro_code(reply, self.is_incoder)


class Unfiltered(Strict):
    """Pynguin's suites as OpenClassGen used them: all count, even with only expected failures."""

    leaves_out_broken, rule = False, staticmethod(unfiltered_rule)

    def limits(self, reference: Execution) -> dict[str, float]:
        return dict.fromkeys(reference, self.timeout) | super().limits(reference)

    def reference_fault(self, reference: Execution) -> str | None:
        fault = super().reference_fault(reference)
        return None if fault == NO_TEST else fault


PROTOCOLS = {"strict": Strict, "classeval": ClassEval, "classeval-pro": ClassEvalPro}


def protocol_for(name: str, problem: Problem, timeout: float, is_incoder: bool = False) -> Strict:
    is_unfiltered = name == "strict" and problem.recipe.unfiltered
    return (Unfiltered if is_unfiltered else PROTOCOLS[name])(problem, timeout, is_incoder)
