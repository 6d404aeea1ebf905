"""One run of a project's suite, with marks in every candidate, to find which tests reach each."""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from classmill.environments.needs import test_files_in
from classmill.environments.project import ProjectEnvironment
from classmill.harness.inside import jobs
from classmill.harness.inside.outcomes import Outcome, described
from classmill.harness.inside.suite import numbers_of
from classmill.harness.suite import MARKING, Suite, has_stable_id, stem_of
from classmill.mining.covering import covering
from classmill.problems.cut import Hole
from classmill.problems.cutting import filled
from classmill.rewriting.marks import MarkedCode
from classmill.sandbox.inside.messages import Ended
from classmill.sandbox.pool import Sandboxes
from classmill.store.results import Row

_SLOWEST_USED, _SECONDS_WITH_SPARES, _LEAST_SECONDS = 1.0, 1.5, 0.005
SLOW_STEP = 0.1  # less than this is the same, or chance would choose the tests
_MOST_ALIKE, _MOST_COVERING, _SPARE = 6, 90, 30
_TEST, _SKIPS = re.compile(rb"(?m)^[ \t]*(?:async )?def test"), ("Skipped", "SkipTest")


class Reaching(Struct):
    """The passing tests that reach one class."""

    few: list[tuple[str, list[int]]]  # enough to try the gates with, each with its marks
    more: list[str]  # the others that fit in `problem_test_seconds`
    left_out: int | None  # None if the survey was cut off


class Survey(NamedTuple):
    passed: int
    run: int  # those that were not skipped, and those of files that cannot be collected
    fault: str | None  # the commonest cause of a failure
    tests: dict[str, Reaching]  # by class id


def survey(
    environment: ProjectEnvironment, rows: Sequence[Row], sandboxes: Sandboxes, seconds: float
) -> Survey:
    """`seconds` are for the tests of one class."""
    tree, root = environment.tree, environment.blueprint.root
    holes, parts, spans, end = [], [], {}, 0
    for row in rows:
        marked = MarkedCode(row["human_written_code"], end)
        spans[row["class_id"]], end = slice(end, marked.end), marked.end
        holes.append(Hole(row["file_path"], row["name"], row["start_line"], "", marked.code))
        parts.append(marked.marked_code)
    packages = Counter(row["class_name"].partition(".")[0] for row in rows)
    package = max(packages, key=packages.__getitem__, default="")
    files, names = filled(tree, holes, parts, MARKING), [hole.name for hole in holes]
    ended = Suite(environment, sandboxes).survey(files, end, names, package)

    results = [one for one in ended.all_of(jobs.TestSurveyed) if not one.outcome.get("is_skipped")]
    passed = [one for one in results if one.outcome["outcome"] == "passed"]
    times = {one.test: one.outcome["seconds"] for one in passed}
    reaching: dict[str, dict[bytes, list[str]]] = {class_id: {} for class_id in spans}
    every: dict[str, list[str]] = {class_id: [] for class_id in spans}
    for event in passed:
        marks = zlib.decompress(event.packed_marks)
        is_usable = times[event.test] <= _SLOWEST_USED and has_stable_id(event.test)
        for class_id, span in spans.items():
            if 1 in (own := marks[span]):
                every[class_id].append(event.test)
                if is_usable:
                    reaching[class_id].setdefault(own, []).append(event.test)
    tests, is_whole = {}, _is_whole(ended, len(test_files_in(tree, root)))
    for row in rows:
        few, all_own = (
            _few_of(reaching[row["class_id"]], times, row, tree, root),
            every[row["class_id"]],
        )
        more = _that_fit(all_own, dict(few).keys(), times, seconds)
        left_out = len(set(all_own)) - len(few) - len(more) if is_whole else None
        tests[row["class_id"]] = Reaching(few, more, left_out)
    collected = ended.all_of(jobs.FileCollected)
    unread = {one.path for one in collected if _errors_of(one) and not one.tests}
    unread_tests = sum(len(_TEST.findall(tree[root + path])) for path in unread)
    run = len(results) + len(ended.all_of(jobs.TestStopped)) + unread_tests
    return Survey(len(passed), run, _fault_in(ended, results), tests)


def _is_whole(ended: Ended, files: int) -> bool:
    counts = {one.path: one.tests for one in reversed(ended.all_of(jobs.FileCollected))}
    run = len(ended.all_of(jobs.TestSurveyed)) + len(ended.all_of(jobs.TestStopped))
    return ended.ending == "done" and len(counts) >= files and run >= sum(counts.values())


def _that_fit(
    tests: list[str], taken: Collection[str], seconds: Mapping[str, float], most: float
) -> list[str]:
    """As many of the others as the time allows, in their order."""
    others = [test for test in dict.fromkeys(tests) if test not in taken and has_stable_id(test)]
    # Quick tests all count the same, or chance would choose among them.
    costs = {test: max(seconds[test], _LEAST_SECONDS) for test in (*taken, *others)}
    ranked = sorted(
        others, key=lambda test: (costs[test] // SLOW_STEP, zlib.crc32(ascii(test).encode()))
    )
    room = most - sum(costs[test] for test in taken)
    totals = accumulate(costs[test] for test in ranked)
    fitting = {test for test, total in zip(ranked, totals, strict=True) if total <= room}
    return [test for test in others if test in fitting]


def _errors_of(file: jobs.FileCollected) -> list[Outcome]:
    return [error for error in file.errors if error.get("exception") not in _SKIPS]


def _fault_in(ended: Ended, results: list[jobs.TestSurveyed]) -> str | None:
    errors = [error for file in ended.all_of(jobs.FileCollected) for error in _errors_of(file)]
    errors += [one.error for one in ended.all_of(jobs.LoadFailed)]
    errors += [one.outcome for one in results if one.outcome["outcome"] != "passed"]
    causes = Counter(map(described, errors))
    causes.update("a test hangs, or ends its process" for _ in ended.all_of(jobs.TestStopped))
    return max(causes, key=causes.__getitem__, default=None)


def _few_of(
    by_marks: Mapping[bytes, list[str]],
    seconds: Mapping[str, float],
    row: Row,
    tree: Mapping[str, bytes],
    root: str,
) -> list[tuple[str, list[int]]]:
    """A few tests for each mark, out of thousands. Quick ones and the class's own come first."""
    files = {jobs.file_of(test) for tests in by_marks.values() for test in tests}
    name, stem = row["name"].encode(), stem_of(row["file_path"])
    is_direct = {path: stem in path or name in tree.get(root + path, b"") for path in files}

    def cost(test: str) -> float:
        return (1 if is_direct[jobs.file_of(test)] else 3) * (1 + seconds[test] // SLOW_STEP)

    alike = {frozenset(numbers_of(marks)): tests for marks, tests in by_marks.items()}
    found = [(t, marks) for marks, tests in alike.items() for t in _spread(sorted(tests, key=cost))]
    reaches, costs = [marks for _, marks in found], [cost(test) for test, _ in found]
    needed = covering(reaches, costs, times=1)
    chosen = list(dict.fromkeys([*needed, *covering(reaches, costs, times=4)]))[:_MOST_COVERING]
    paths = [jobs.file_of(test) for test, _ in found]
    used = {paths[n] for n in chosen}
    others = [n for n, path in enumerate(paths) if n not in chosen and path in used]
    others.sort(key=lambda n: (cost(found[n][0]), -len(found[n][1])))
    chosen += others[:_SPARE]
    totals = accumulate(seconds[found[n][0]] for n in chosen)
    quick = {n for n, total in zip(chosen, totals, strict=True) if total < _SECONDS_WITH_SPARES}
    kept = (n for n in chosen if n in needed or n in quick)
    return [(found[n][0], sorted(found[n][1])) for n in sorted(kept)]


def _spread(tests: list[str]) -> list[str]:
    """A few from all along the list, as tests next to each other often differ in little."""
    step = ceil(len(tests) / _MOST_ALIKE)
    return tests[::step]
