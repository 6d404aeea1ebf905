"""One run of a project's suite, with marks in every candidate, to find which tests reach each."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from classmill.core.inside.tagging import Message, decode, encode
from classmill.environments.project import ProjectEnvironment
from classmill.harness.inside.jobs import (
    FileCollected,
    LoadFailed,
    TestStopped,
    TestSurveyed,
    file_of,
)
from classmill.harness.inside.outcomes import Outcome, described
from classmill.harness.suite import MARKING, Progress, Suite
from classmill.problems.cut import Hole
from classmill.problems.cutting import filled
from classmill.rewriting.marks import MarkedCode
from classmill.sandbox.pool import Sandboxes
from classmill.store.results import Row

_TEST, _SKIPS = re.compile(rb"(?m)^[ \t]*(?:async )?def test"), ("Skipped", "SkipTest")
_HANGS = Outcome(message="a test hangs, or ends its process")
_MISSING = re.compile(
    r"No module named '([\w.]+)'|cannot import name '(\w+)' from '[\w.]+' \(unknown"
    r"|No such file or directory: '([\w-]+)'|fixture '(\w+)' not found"
)
_LACKS_A_PACKAGE = re.compile(
    r"ImportError|ModuleNotFound|PackageNotFound|FixtureLookupError|pip install"
    r"|not natively supported"
)


class Survey(Struct, dict=True):
    """All paths of tests are from the `root`."""

    root: str
    files: dict[str, int]  # about how many tests each has, for those that cannot be collected
    spans: dict[str, tuple[int, int]]  # of each class's marks, by its id
    seconds: float  # that it was allowed
    recorded: str  # what the sandbox has reported

    @cached_property
    def _events(self) -> list[Message]:
        return list(decode(self.recorded))

    @cached_property
    def passed(self) -> list[TestSurveyed]:
        own = (one for one in self._events if isinstance(one, TestSurveyed))
        return [one for one in own if one.outcome["outcome"] == "passed"]

    @cached_property
    def failed(self) -> list[TestSurveyed]:
        own = (one for one in self._events if isinstance(one, TestSurveyed))
        ran = (one for one in own if not one.outcome.get("is_skipped"))
        return [one for one in ran if one.outcome["outcome"] != "passed"]

    @cached_property
    def collected(self) -> dict[str, FileCollected]:
        return {one.path: one for one in self._events if isinstance(one, FileCollected)}

    @cached_property
    def _start_failure(self) -> Outcome | None:
        return next((one.error for one in self._events if isinstance(one, LoadFailed)), None)

    @cached_property
    def failures(self) -> list[tuple[str, Outcome, int]]:
        """Each test or file that has failed, and the number of tests that it stands for."""
        found = [(one.test, one.outcome, 1) for one in self.failed]
        found += [(one.path, _HANGS, 1) for one in self._events if isinstance(one, TestStopped)]
        for path, count in self.files.items():
            file = self.collected.get(path)
            errors = file.errors if file else list(filter(None, [self._start_failure]))
            real = [one for one in errors if one.get("exception") not in _SKIPS]
            found += [(path, one, 1 if file and file.tests else count or 1) for one in real[:1]]
        return found

    @property
    def tests_run(self) -> int:
        return len(self.passed) + sum(count for _, _, count in self.failures)

    @cached_property
    def progress(self) -> Progress:
        ran = Counter(file_of(one.test) for one in self._events if isinstance(one, TestSurveyed))
        stopped = Counter(one.path for one in self._events if isinstance(one, TestStopped))
        done: dict[str, int | None] = dict.fromkeys(self.files if self._start_failure else ())
        done |= dict.fromkeys(stopped)  # as it is collected
        for path, file in self.collected.items():
            count = ran[path] + stopped[path]
            done[path] = count if count < file.tests else None
        return Progress(done, self.seconds)

    @cached_property
    def unfinished(self) -> set[str]:
        return {path for path in self.files if self.progress.done.get(path, 0) is not None}

    def commonest_fault(self, paths: Iterable[str] | None = None) -> str | None:
        causes, own = Counter[str](), set(self.files if paths is None else paths)
        for name, outcome, count in self.failures:
            causes[described(outcome)] += count * (file_of(name) in own)
        return max(+causes, key=causes.__getitem__, default=None)

    def lacking(self) -> tuple[int, set[str]]:
        """How many tests fail for want of a package, and the names that they miss."""
        texts = [(described(outcome), count) for _, outcome, count in self.failures]
        own = [one for one in texts if _MISSING.search(one[0]) or _LACKS_A_PACKAGE.search(one[0])]
        names = {"".join(found) for text, _ in own for found in _MISSING.findall(text)}
        return sum(count for _, count in own), names

    def marks_of(self, class_id: str, tests: Iterable[TestSurveyed]) -> dict[str, bytes]:
        """A byte for each of that class's marks, for each of those tests that reaches it."""
        span = slice(*self.spans[class_id])
        marks = ((one.test, zlib.decompress(one.packed_marks)[span]) for one in tests)
        return {test: own for test, own in marks if 1 in own}

    def log_lines(self) -> Iterator[str]:
        for name, outcome, _ in self.failures:
            yield f"FAILED {self.root}{name}: {described(outcome)}"
            yield from (f"    {line}" for line in outcome.get("frames", "").splitlines())
        yield from (f"NOT FINISHED {self.root}{path}" for path in sorted(self.unfinished))


def run_survey(
    environment: ProjectEnvironment,
    rows: Sequence[Row],
    sandboxes: Sandboxes,
    earlier: Survey | None = None,
) -> Survey:
    """It goes on from an `earlier` one of the same classes."""
    tree, root = environment.tree, environment.blueprint.root
    holes, parts, spans, end = [], [], {}, 0
    for row in sorted(rows, key=lambda row: row["class_id"]):
        marked = MarkedCode(row["human_written_code"], end)
        spans[row["class_id"]], end = (end, marked.end), marked.end
        holes.append(Hole(row["file_path"], row["name"], row["start_line"], "", marked.code))
        parts.append(marked.marked_code)
    packages = Counter(row["class_name"].partition(".")[0] for row in rows)
    package = max(sorted(packages), key=packages.__getitem__, default="")
    files, names = filled(tree, holes, parts, MARKING), [hole.name for hole in holes]
    earlier = earlier if earlier and earlier.spans == spans else None
    suite = Suite(environment, sandboxes)
    ended = suite.survey(files, end, names, package, earlier.progress if earlier else None)
    events = [*(decode(earlier.recorded) if earlier else ()), *ended.events]
    counts = {path: len(_TEST.findall(tree[root + path])) for path in environment.test_files}
    return Survey(root, counts, spans, environment.suite_seconds, encode(events))
