"""One run of a project's suite, with marks in every candidate, to find which tests reach each."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, TypedDict

from classmill.core.dates import now
from classmill.environments.needs import test_files_in
from classmill.environments.project import ProjectEnvironment
from classmill.harness.outcomes import described
from classmill.harness.placing import ProjectFile
from classmill.harness.project import MARKING, file_of, job_for, marks_in, numbers_of
from classmill.mining.covering import covering
from classmill.proving.marks import MarkedClass
from classmill.sandbox.pool import Sandboxes
from classmill.store.results import Row

TEST_SECONDS = 3.0
_SLOWEST_USED, _SECONDS_WITH_SPARES = 1.0, 1.5
_SLOW_STEP = 0.1  # less than this is the same, or chance would choose the tests
_MOST_ALIKE, _MOST_COVERING, _SPARE = 6, 90, 30
_TEST, _SKIPS = re.compile(rb"(?m)^[ \t]*(?:async )?def test"), ("Skipped", "SkipTest")
_ADDRESS = re.compile(r"0x[0-9a-f]{8}")


class Survey(TypedDict):
    passed: int
    run: int  # those that were not skipped, and those of files that cannot be collected
    fault: str | None  # the commonest cause of a failure
    tests: dict[str, list[tuple[str, list[int]]]]  # by class id: some ids, each with its marks


def _traced(
    environment: ProjectEnvironment, rows: Sequence[Row], seconds: float, sandboxes: Sandboxes
) -> tuple[list[dict[str, Any]], dict[str, slice]]:
    """What the suite reports, and where each class has its marks."""
    tree, root = environment.tree, environment.blueprint.root
    codes: dict[str, dict[int, str]] = {}
    spans, end = {}, 0
    for row in rows:
        marked = MarkedClass(row["human_written_code"], end)
        spans[row["class_id"]], end = slice(end, marked.end), marked.end
        codes.setdefault(row["file_path"], {})[row["start_line"]] = (
            f"{MARKING}\n{marked.marked_code}"
        )
    files = {path: ProjectFile(tree[path]).with_code(own) for path, own in codes.items()}
    ranked = _by_relevance({path: tree[path] for path in test_files_in(tree, root)}, rows)
    job = job_for("survey", files, (path.removeprefix(root) for path in ranked))
    packages = Counter(row["class_name"].partition(".")[0] for row in rows)
    job |= {"marks": end, "budget": seconds, "test_seconds": TEST_SECONDS, "seconds": [4 * seconds]}
    job["modules"] = [name for name, _ in packages.most_common(1)]
    events = sandboxes.run(environment.launch([]), job).events
    sandboxes.met_a_limit |= any("stopped" in event for event in events)
    return events, spans


def free_tests(
    environment: ProjectEnvironment, rows: Sequence[Row], seconds: float, sandboxes: Sandboxes
) -> dict[str, dict[str, bool]]:
    """By class id and test id: whether the test passes without reaching the class."""
    events, spans = _traced(environment, rows, seconds, sandboxes)
    marks = {
        e["test"]: e["outcome"] == "passed" and marks_in(e["marks"]) for e in events if "test" in e
    }
    return {
        class_id: {test: own is not False and 1 not in own[span] for test, own in marks.items()}
        for class_id, span in spans.items()
    }


def survey(
    environment: ProjectEnvironment, rows: Sequence[Row], seconds: float, sandboxes: Sandboxes
) -> Survey:
    tree, root = environment.tree, environment.blueprint.root
    events, spans = _traced(environment, rows, seconds, sandboxes)
    results = [event for event in events if "test" in event and not event.get("is_skipped")]
    passed = [event for event in results if event["outcome"] == "passed"]
    reaching: dict[str, dict[bytes, list[str]]] = {class_id: {} for class_id in spans}
    for event in passed:
        if event["seconds"] <= _SLOWEST_USED and _is_stable(event["test"]):
            marks = marks_in(event["marks"])
            for class_id, span in spans.items():
                if 1 in (own := marks[span]):
                    reaching[class_id].setdefault(own, []).append(event["test"])
    times = {event["test"]: event["seconds"] for event in passed}
    tests = {
        row["class_id"]: _few_of(reaching[row["class_id"]], times, row, tree, root) for row in rows
    }
    stopped = sum("stopped" in event for event in events)
    unread = {event["file"] for event in events if _is_uncollected(event)}
    unread_tests = sum(len(_TEST.findall(tree[root + path])) for path in unread)
    run = len(results) + stopped + unread_tests
    return Survey(passed=len(passed), run=run, fault=_fault_in(events), tests=tests)


def _is_uncollected(event: dict[str, Any]) -> bool:
    errors = event.get("errors", {}).values()
    return any(one.get("exception") not in _SKIPS for one in errors) and not event["tests"]


def _is_stable(test_id: str) -> bool:
    """An id with an address or with this month in it names no test on another day."""
    return not _ADDRESS.search(test_id) and not any(
        f"{now():%Y{mark}%m}" in test_id for mark in ("-", "", "/")
    )


def _fault_in(events: list[dict[str, Any]]) -> str | None:
    errors = [error for event in events for error in event.get("errors", {}).values()]
    errors = [error for error in errors if error.get("exception") not in _SKIPS]
    errors += [event["load_error"] for event in events if "load_error" in event]
    failed = (one for one in events if one.get("outcome", "passed") != "passed")
    errors += [event for event in failed if not event.get("is_skipped")]
    errors += [
        {"message": "a test hangs, or ends its process"} for one in events if "stopped" in one
    ]
    return next((cause for cause, _ in Counter(map(described, errors)).most_common(1)), None)


def _stem_of(row: Row) -> str:
    return str(
        posixpath.basename(row["file_path"].removesuffix("/__init__.py"))
        .removesuffix(".py")
        .strip("_")
    )


def _by_relevance(tests: Mapping[str, bytes], rows: Sequence[Row]) -> list[str]:
    """First those that name a candidate or its module, and of those, where few others do."""
    names = {name for row in rows for name in (row["name"], _stem_of(row))}
    pattern = re.compile(rf"(?<![A-Za-z])(?:{'|'.join(map(re.escape, sorted(names)))})\b".encode())
    named = {p: Counter(pattern.findall(p.encode() * 20 + data)) for p, data in tests.items()}
    totals = sum(named.values(), Counter[bytes]())
    return sorted(tests, key=lambda p: (-sum(n / totals[name] for name, n in named[p].items()), p))


def _few_of(
    by_marks: Mapping[bytes, list[str]],
    seconds: Mapping[str, float],
    row: Row,
    tree: Mapping[str, bytes],
    root: str,
) -> list[tuple[str, list[int]]]:
    """Of thousands, those that reach each mark a few times. The quick and its own come first."""
    files = {file_of(test) for tests in by_marks.values() for test in tests}
    name, stem = row["name"].encode(), _stem_of(row)
    is_direct = {path: stem in path or name in tree.get(root + path, b"") for path in files}

    def cost(test: str) -> float:
        return (1 if is_direct[file_of(test)] else 3) * (1 + seconds[test] // _SLOW_STEP)

    alike = ((numbers_of(marks), sorted(tests, key=cost)) for marks, tests in by_marks.items())
    # Tests next to each other often differ in little, so they are taken from all along the list.
    found = [(t, marks) for marks, tests in alike for t in tests[:: -(-len(tests) // _MOST_ALIKE)]]
    reaches, costs = [marks for _, marks in found], [cost(test) for test, _ in found]
    needed = covering(reaches, costs, 1)
    chosen = list(dict.fromkeys([*needed, *covering(reaches, costs, 4)]))[:_MOST_COVERING]
    used = {file_of(found[n][0]) for n in chosen}
    others = [n for n, (test, _) in enumerate(found) if n not in chosen and file_of(test) in used]
    others.sort(key=lambda n: (cost(found[n][0]), -len(found[n][1])))
    chosen += others[:_SPARE]
    totals = accumulate(seconds[found[n][0]] for n in chosen)
    kept = (
        n for n, t in zip(chosen, totals, strict=True) if n in needed or t < _SECONDS_WITH_SPARES
    )
    return [(found[n][0], sorted(found[n][1])) for n in sorted(kept)]
