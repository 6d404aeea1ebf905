"""Find a project's other tests, which an answer may not break. They are no part of the problem."""

import zlib
from dataclasses import replace

from classmill.core.errors import SetupError
from classmill.core.inside.judging import JUDGE_VERSION
from classmill.core.inside.tagging import Message
from classmill.core.settings import CONTEXT_TOKENS
from classmill.harness.base import Harness
from classmill.harness.inside.jobs import Files, TestSurveyed, file_of
from classmill.harness.suite import MARKING, has_stable_id
from classmill.problems.cutting import filled
from classmill.problems.outline import outline_of
from classmill.problems.problem import InProject, Problem
from classmill.rewriting.blinding import without_source
from classmill.rewriting.disguise import disguised
from classmill.rewriting.marks import MarkedCode
from classmill.scoring.inside.examiner import OtherTests, job_for_others
from classmill.scoring.inside.judge import limits_from

_MOST_ROUNDS, _SECONDS_FOR_A_FILE = 4, 60


class Sighting(Message):
    """One run of a suite on a disguised reference."""

    passing: list[str]
    needs_no_cut: dict[str, bool]  # by test: whether it passes without reaching the cut
    imported: dict[str, list[str] | None]  # by file of tests, as in `OtherTests`


def sighting_of(problem: Problem, harness: Harness) -> Sighting:
    home, suite = problem.home, harness.suite
    assert isinstance(home, InProject)
    assert suite is not None
    code = disguised(home.cut.code, outline_of(problem, "all", "project", CONTEXT_TOKENS).shown)

    def survey() -> Sighting:
        marked, holes = MarkedCode(code), home.cut.holes
        parts = list(map(without_source, home.cut.split(marked.marked_code)))
        names = [hole.name.partition(".")[0] for hole in holes]
        package = (problem.provenance.source_class or "").partition(".")[0]
        ended = suite.survey(
            filled(harness.tree, holes, parts, MARKING), marked.end, names, package
        )
        if ended.ending == "crash":
            raise SetupError("The project's tests have ended their sandbox.")
        found = Sighting([], {}, {})
        for event in ended.all_of(TestSurveyed):
            passes, path = event.outcome["outcome"] == "passed", file_of(event.test)
            found.passing += [event.test] if passes else []
            found.needs_no_cut[event.test] = passes and 1 not in zlib.decompress(event.packed_marks)
            known = found.imported.get(path, [])
            is_open = known is None or event.has_children
            found.imported[path] = None if is_open else sorted({*(known or ()), *event.imported})
        return found

    return suite.recall(survey, JUDGE_VERSION, home.paths, [h.line for h in home.cut.holes], code)


def other_tests(
    problem: Problem, harness: Harness, reference: Files, timeout: float, seed: int
) -> list[OtherTests]:
    """Those that pass on a disguised reference, and on the real one with two seeds and orders."""
    assert harness.suite is not None
    sighting, own = sighting_of(problem, harness), set(problem.home.tests)
    by_file: dict[str, list[str]] = {}
    for test in sighting.passing:
        if test not in own and has_stable_id(test):
            by_file.setdefault(file_of(test), []).append(test)

    def stable_in(path: str) -> OtherTests | None:
        tests = by_file[path]
        for _ in range(_MOST_ROUNDS):  # a test may need one that the last round has dropped
            job = job_for_others(reference, problem.home.paths, path, tests)
            limits = {path: _SECONDS_FOR_A_FILE}
            runs = [
                harness.run(replace(job, is_reordered=True), limits, seed + 1)[path],
                harness.run(job, limits, seed)[path],
            ]
            passing = [
                t for t in tests if all(r["outcomes"][t]["outcome"] == "passed" for r in runs)
            ]
            if passing == tests:
                seconds = limits_from({path: runs[1]}, timeout)[path]
                return OtherTests(path, runs[1], seconds, sighting.imported[path])
            if not (tests := passing):
                break
        return None

    def find() -> list[OtherTests]:
        return list(filter(None, map(stable_in, by_file)))

    return harness.suite.recall(find, JUDGE_VERSION, problem.home, by_file, timeout, seed)
