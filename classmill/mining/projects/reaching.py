"""From a survey, the tests to try a class with, and the others that are to decide it."""

import zlib
from collections.abc import Collection, Mapping
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from classmill.harness.inside import jobs
from classmill.harness.inside.suite import numbers_of
from classmill.harness.suite import has_stable_id, stem_of
from classmill.mining.covering import covering
from classmill.mining.projects.survey import Survey
from classmill.store.results import Row

_SLOWEST_USED, _SECONDS_WITH_SPARES, _LEAST_SECONDS = 1.0, 1.5, 0.005
SLOW_STEP = 0.1  # less than this is the same, or chance would choose the tests
_MOST_ALIKE, _MOST_COVERING, _SPARE = 6, 90, 30


class Reaching(NamedTuple):
    """The passing tests that reach one class."""

    few: list[tuple[str, list[int]]]  # enough to try the gates with, each with its marks
    more: list[str]  # the others that fit in `problem_test_seconds`
    left_out: int | None  # None if the survey was cut off


def reaching(survey: Survey, row: Row, tree: Mapping[str, bytes], seconds: float) -> Reaching:
    """`seconds` are for all the tests of that class."""
    times = {one.test: one.outcome["seconds"] for one in survey.passed}
    every = survey.marks_of(row["class_id"], survey.passed)
    by_marks: dict[bytes, list[str]] = {}
    for test, marks in every.items():
        if times[test] <= _SLOWEST_USED and has_stable_id(test):
            by_marks.setdefault(marks, []).append(test)
    few = _few_of(by_marks, times, row, tree, survey.root)
    more = _that_fit(list(every), dict(few).keys(), times, seconds)
    return Reaching(few, more, None if survey.unfinished else len(every) - len(few) - len(more))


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
