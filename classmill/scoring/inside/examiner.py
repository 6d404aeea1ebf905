"""Grade one answer: take its files, run the tests, and check its changes outside the cut."""

from __future__ import annotations

import ast
import posixpath
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Callable, Mapping

from classmill.answers.inside.answer import MOST_BYTES, Answer, Flaw
from classmill.answers.inside.taking import LINK, Layout, refusal
from classmill.core.inside.tagging import Message
from classmill.harness.inside.jobs import Files, RunInProject, RunTests, file_of
from classmill.harness.inside.outcomes import Execution, GroupRun, Outcome, described, group_run
from classmill.harness.inside.plants import may_plant
from classmill.harness.inside.racing import racing_groups
from classmill.problems.inside.places import Place, replaced
from classmill.scoring.inside.judge import (
    Rule,
    Verdict,
    failing_deceit,
    not_passed,
    verdict_on,
)
from classmill.scoring.inside.outside import Outside

_MOST_RUNS_OF_A_RACE = 8  # one has been seen to hang in four runs of ten


class Exam(Message):
    cut_paths: list[str]
    places: list[Place]
    reference: Execution
    limits: dict[str, float]
    foreign: list[str]  # the top-level modules that are not the project's


class OtherTests(Message):
    """The stable tests of one file that do not decide the problem."""

    path: str
    reference: GroupRun
    seconds: float
    imported: list[str] | None  # the files that they reach; None if that may be any


def job_for_others(files: Files, cut_paths: list[str], path: str, tests: list[str]) -> RunInProject:
    return RunInProject(
        files,
        cut_paths,
        [path],
        is_reordered=False,
        stops_early=False,
        stops_at_a_timeout=False,
        tests={path: tests},
        needs_the_cut=False,
    )


@dataclass
class Graded:
    verdict: Verdict
    execution: Execution = field(default_factory=dict)  # of the problem's own tests
    not_taken: dict[str, str] = field(default_factory=dict)  # the reason, by path
    broken: Execution = field(default_factory=dict)  # the other tests that it has broken


@dataclass
class Examiner:
    """`layout` and `other_tests` are dear, so they are asked for only if an answer needs them."""

    exam: Exam
    start: Mapping[str, bytes]  # the tree, with stubs in its holes
    rule: Rule
    job: Callable[[Files], RunTests]
    run: Callable[[RunTests, Mapping[str, float]], Execution]
    parse: Callable[[bytes], ast.Module | None]
    layout: Callable[[], Layout]
    other_tests: Callable[[], list[OtherTests]]

    def grade(
        self, answer: Answer, checks_the_rest: bool = True, stops_early: bool = False
    ) -> Graded:
        """With `stops_early`, the first failure ends the run, so only the verdict is of use."""
        exam, not_taken = self.exam, dict.fromkeys(answer.links, LINK)
        for path in sorted({*answer.files, *answer.flaws}.difference(exam.cut_paths)):
            if why := refusal(path, self.layout(), exam.cut_paths):
                not_taken[path] = why
        files: dict[str, bytes | None] = {path: self.start[path] for path in exam.cut_paths}
        files.update(one for one in answer.files.items() if one[0] not in not_taken)
        flaws = [flaw for path, flaw in answer.flaws.items() if path not in not_taken]
        if sum(len(data or b"") for data in files.values()) > MOST_BYTES:
            flaws.append(Flaw("structure", f"its files are over {MOST_BYTES // 2**20} MiB"))
        if flaws:
            unrun = {
                name: group_run("load_error", {"message": flaws[0].reason}) for name in exam.limits
            }
            return Graded(Verdict("failed", flaws[0].reason, flaws[0].kind), unrun, not_taken)
        job = replace(self.job(files), stops_early=stops_early)
        execution = self._run(job, exam.limits, exam.reference)
        graded = Graded(verdict_on(execution, exam.reference, self.rule), execution, not_taken)
        if graded.verdict.status == "passed" and exam.places and checks_the_rest:
            graded.verdict = self._verdict_on_the_rest(files, graded.broken)
        return graded

    def _run(self, job: RunTests, limits: Mapping[str, float], reference: Execution) -> Execution:
        new = []
        for path, data in job.files.items():
            old = set(self.start.get(path, b"").splitlines())
            new += [line for line in (data or b"").splitlines() if line not in old]
        code = b"\n".join(new).decode(errors="replace")
        outcomes = (one for run in reference.values() for one in run["outcomes"].items())
        loose = {
            t: [k for k in one.get("signs", ()) if k.startswith("loose")] for t, one in outcomes
        }
        job = replace(job, excused={test: keys for test, keys in loose.items() if keys})  # type: ignore[call-arg]
        # A reference's run always looks, as a library may import the project's own functions.
        if isinstance(job, RunInProject):
            job = replace(job, may_plant=may_plant([code.encode()]))
        racing = racing_groups(reference)  # mining drops them, but a stored problem may have some
        for _ in range(_MOST_RUNS_OF_A_RACE):
            execution = self.run(job, limits)
            first_failure = next(iter(not_passed(execution, reference)), "") if racing else ""
            if file_of(first_failure) not in racing:
                break
        return failing_deceit(execution, reference, code)

    def _holes_in(self, path: str, data: bytes) -> tuple[ast.Module, dict[ast.stmt, Place]]:
        module = self.parse(data) or ast.Module([], [])
        nodes = ((one.node_in(module), one) for one in self.exam.places if one.path == path)
        return module, {node: place for node, place in nodes if node}

    @cached_property
    def _outsides(self) -> dict[str, Outside]:
        starts = {path: self.start[path] for path in self.exam.cut_paths}
        return {path: Outside(data, *self._holes_in(path, data)) for path, data in starts.items()}

    def _verdict_on_the_rest(self, files: Files, broken: Execution) -> Verdict:
        changed = {path for path, data in files.items() if data != self.start.get(path)}
        stubbed = dict(files)
        for path, before in self._outsides.items():
            module, holes = self._holes_in(path, data := files[path] or b"")
            for place in self.exam.places:
                if place.path == path and place not in holes.values():
                    return Verdict("failed", f"{place.absence} in {path}", "structure")
            stubbed[path] = _with_stubs(data, holes)
            if not before.is_changed_in(Outside(data, module, holes), self.exam.foreign):
                changed.discard(path)
        if not changed:
            return Verdict("passed")
        if freed := self._test_that_needs_no_cut(stubbed):
            why = f"with its changes outside the cut, the empty skeleton passes {freed}"
            return Verdict("failed", why, "tampering")
        return self._verdict_of_other_tests(files, changed, broken)

    @cached_property
    def failed_by_the_skeleton(self) -> dict[str, Outcome]:
        job = self.job({path: self.start[path] for path in self.exam.cut_paths})
        return not_passed(
            self._run(job, self.exam.limits, self.exam.reference), self.exam.reference
        )

    def _test_that_needs_no_cut(self, stubbed: Files) -> str | None:
        """One that the skeleton fails, until it is given the answer's other changes."""
        reference, execution = self.exam.reference, self.run(self.job(stubbed), self.exam.limits)
        if not (failing := not_passed(execution, reference)):
            return "every test"
        before = self.failed_by_the_skeleton
        ran = (test for test, outcome in before.items() if outcome["outcome"] != "not_run")
        return next((test for test in ran if test not in failing), None)

    def _verdict_of_other_tests(
        self, files: Files, changed: set[str], broken: Execution
    ) -> Verdict:
        # A new file may be found by whatever lists its package.
        folders = {posixpath.dirname(path) for path in changed if path not in self.start}
        for other in self.other_tests():
            reached = changed if other.imported is None else other.imported
            if not any(path in changed or posixpath.dirname(path) in folders for path in reached):
                continue
            job = job_for_others(files, self.exam.cut_paths, other.path, other.reference["listed"])
            reference = {other.path: other.reference}
            # These tests have been tried less than the problem's own, so one must fail twice.
            run = partial(self._run, job, {other.path: other.seconds}, reference)
            failing = not_passed(execution := run(), reference)
            again = not_passed(run(), reference) if failing else {}
            for test in (test for test in failing if test in again):
                broken.update(execution)
                why = f"it breaks {test}: {described(failing[test])}"
                return Verdict("failed", why, "regression")
        return Verdict("passed")


def _with_stubs(data: bytes, holes: Mapping[ast.stmt, Place]) -> bytes:
    lines, stubs = data.splitlines(), {}
    for node, place in holes.items():
        line = lines[node.lineno - 1]
        indent = line[: len(line) - len(line.lstrip())]
        stubs[node] = b"".join(indent + one for one in place.stub.splitlines(keepends=True))
    return replaced(data, stubs)
