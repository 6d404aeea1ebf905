"""The jobs on a project's tests: survey them all, or run some together, alone, or on edits.

pytest is imported in the server, and a project only in the fork. So an answer is in place before
anything imports its file, and pytest need not start again for each.
"""

from __future__ import annotations

import importlib
import json
import mmap
import os
import random
import re
import resource
import signal
import site
import sys
import sysconfig
import time
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, Callable, Iterator, Union

from classmill.core.inside.tagging import Message
from classmill.harness.inside.forking import forked
from classmill.harness.inside.guarding import guard_imports
from classmill.harness.inside.jobs import (
    CatchInProject,
    Caught,
    FileCollected,
    GroupBegan,
    GroupEnded,
    LoadFailed,
    ModulesUsed,
    RunInProject,
    SurveySuite,
    TestEnded,
    TestStopped,
    TestSurveyed,
    Traced,
    TraceInProject,
    file_of,
)
from classmill.harness.inside.laying import IMPORTED, lay, noting_its_import
from classmill.harness.inside.lookout import TEST_PATH, Lookout
from classmill.harness.inside.outcomes import Outcome
from classmill.harness.inside.plugin import BLOCKING, Plugin, import_plugins, import_pytest
from classmill.harness.inside.seeding import fix_chance, sandbox_seed
from classmill.harness.inside.sparing import prepare_pytest
from classmill.harness.inside.view import View
from classmill.sandbox.inside.watching import Reporter

# A file, so that the processes which a test starts share it: the active edit, and then the marks.
BOARD = "/tmp/board"
FIRST_MARK = 1
_COLLECT_SECONDS, _MOST_STOPS_IN_A_FILE, _SHARE_OF_A_FILE = 20, 3, 0.25
_SLOWER_THAN_REFERENCE, _LEAST_SECONDS = 10, 0.5
_SECONDS_FOR_AN_EDIT = 1.0  # it counts as not caught if the tests of that long miss it
_NOT_IMPORTED = Outcome(outcome="error", message="the tests did not import the answer")
_MISSING = Outcome(outcome="not_run", message="there is no such test")
_places: dict[str, str] = {}
_Job = Union[RunInProject, TraceInProject, CatchInProject, SurveySuite]


def start(source: str, tree: str, root: str, variables: str) -> View | None:
    """Prepares the server. The tree comes last, so that no module of the project is in the server.

    With no `source`, the tree itself is there, to write bytecode into.
    """
    _places.update(tree=tree, root=os.path.join(tree, root))
    os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    for name, value in json.loads(variables).items():
        os.environ[name] = value.replace("{root}", _places["root"].rstrip("/"))
    if not source:
        return None
    random.Random("")  # its first use of a text as a seed loads a hash function
    with suppress(ImportError):  # then pytest needs the project, and each job imports both
        import_pytest()
        import_plugins()
        prepare_pytest(BLOCKING)
    for name in [name for name in sys.modules if name.partition(".")[0] not in sys.modules]:
        del sys.modules[name]  # what a failed import has left
    view = View(source, tree)
    sys.path_importer_cache.clear()
    site.addsitedir(sysconfig.get_path("purelib"))  # its links to the tree led nowhere until now
    return view


def prepare(job: _Job) -> Callable[[Reporter], None]:
    return lambda reporter: _Suite(job, reporter).main()


def _mend_old_settings() -> None:
    """pytest once read this section, and now refuses to start where it stands."""
    with suppress(OSError), open("setup.cfg", "r+b") as file:
        text = re.sub(rb"(?m)^\[pytest\]", b"[tool:pytest]", file.read())
        file.seek(0)
        file.write(text)


def _childrens_seconds() -> float:
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def numbers_of(marks: bytes) -> list[int]:
    """The marks that are set, from a byte for each."""
    return [found.start() for found in re.finditer(b"\1", marks)]


def _test_files(job: _Job) -> list[str]:
    if isinstance(job, SurveySuite):
        return job.test_files
    if isinstance(job, RunInProject):
        return job.groups
    tests = job.tests if isinstance(job, TraceInProject) else job.seconds
    return list(dict.fromkeys(map(file_of, tests)))


def _is_of_tests(job: RunInProject, file: str) -> bool:
    if not file.startswith(f"{_places['tree']}/") or file[len(_places["tree"]) + 1 :] in job.files:
        return False
    path = os.path.relpath(file, _places["root"])
    is_beside_the_cut = any(one.startswith(f"{os.path.dirname(path)}/") for one in job.cut_paths)
    return path in job.groups or (bool(TEST_PATH.search(path)) and not is_beside_the_cut)


def _module_files() -> dict[str, str]:
    """The file of each module that has been imported, or "" if it has none."""
    modules = list(sys.modules.items())
    return {name: str(getattr(one, "__dict__", {}).get("__file__") or "") for name, one in modules}


class _Suite:
    def __init__(self, job: _Job, reporter: Reporter) -> None:
        self._job, self._reporter, self._started = job, reporter, time.monotonic()
        self._seed, self._test_files = sandbox_seed(), _test_files(job)

    def main(self) -> None:
        job, nowhere = self._job, os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            os.dup2(nowhere, descriptor)
        if isinstance(job, RunInProject):
            noting = {path: noting_its_import(job.files[path] or b"") for path in job.cut_paths}
            written = lay({**job.files, **noting}, _places["tree"], job.cut_paths)
            is_of_tests = lru_cache(None)(partial(_is_of_tests, job))
            self._lookout = Lookout(written, job.groups, is_of_tests, _places["tree"])
            guard_imports(is_of_tests)
        else:
            written = lay(job.files, _places["tree"], job.files)
        self._plugin = Plugin(written, isinstance(job, RunInProject), self._work)
        with open(BOARD, "w+b") as board:
            board.truncate(FIRST_MARK + getattr(job, "marks", 0))
            self._board = mmap.mmap(board.fileno(), 0)
        os.chdir(_places["root"])
        sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
        if isinstance(job, SurveySuite):
            sys.dont_write_bytecode = False  # or each file of tests would compile the marked code
            if job.only_compiles:
                _mend_old_settings()
        fix_chance(self._seed)
        self._modules = set(sys.modules)
        self._reporter.event(LoadFailed(self._plugin.start(self._test_files[:1])))

    def _work(self) -> None:
        """It never returns, as pytest takes longer to finish than most tests do."""
        if isinstance(self._job, RunInProject):
            self._run(self._job)
        elif isinstance(self._job, TraceInProject):
            self._trace(self._job)
        elif isinstance(self._job, CatchInProject):
            self._catch(self._job)
        else:
            self._survey(self._job)
        self._reporter.done()

    def _take_marks(self) -> bytes:
        marks = self._board[FIRST_MARK:]
        self._board[FIRST_MARK:] = bytes(len(marks))
        return marks

    def _run(self, job: RunInProject) -> None:
        groups = {name: job.tests[name][:: -1 if job.is_reordered else 1] for name in job.groups}
        wanted = [test for tests in groups.values() for test in tests]
        items = self._plugin.collect(job.groups, wanted)
        self._plugin.watch_tests(list(items.values()), _places["tree"])
        self._look_for_plants(job)
        results = self._plugin.run([items[test] for test in wanted if test in items], job.excused)
        for number, (name, tests) in enumerate(groups.items()):
            if number:
                self._reporter.next_step()
            errors = self._plugin.errors.items()
            own = (one for node, one in errors if name.startswith(file_of(node).lstrip(".")))
            error = next(own, None)
            self._reporter.event(GroupBegan(tests, "load_error" if error else None, error))
            for test in tests:
                outcome = next(results).outcome if test in items else _MISSING
                if test == wanted[-1] and outcome["outcome"] == "passed":
                    self._look_for_plants(job)
                outcome = self._checked(outcome, job) if test in items else outcome
                if test in items or not error:
                    self._reporter.event(TestEnded(test, outcome))
                if job.stops_early and outcome["outcome"] != "passed":
                    return
            self._reporter.event(GroupEnded())

    def _look_for_plants(self, job: RunInProject) -> None:
        if job.may_plant:
            plugins = self._plugin.session.config.pluginmanager.get_plugins()
            self._lookout.look_for_plants(_places["tree"], plugins)

    def _checked(self, outcome: Outcome, job: RunInProject) -> Outcome:
        if job.needs_the_cut and outcome["outcome"] == "passed" and not os.path.exists(IMPORTED):
            return _NOT_IMPORTED
        return {**outcome, "seen": self._lookout.news()}

    def _foreign_modules(self) -> list[str]:
        """Those that the tests have imported from outside the project."""
        new = {name: file for name, file in _module_files().items() if name not in self._modules}
        own = {n.partition(".")[0] for n, file in new.items() if file.startswith(_places["tree"])}
        public = (name for name, file in new.items() if file and "._" not in f".{name}")
        return sorted(n for n in public if n.partition(".")[0] not in own and n.count(".") < 2)

    def _trace(self, job: TraceInProject) -> None:
        items = self._plugin.collect(self._test_files, job.tests)
        at_import, known = (
            numbers_of(self._take_marks()),
            [items[t] for t in job.tests if t in items],
        )
        traces = (self._alone if job.is_each_alone else self._together)(known, job.seconds)
        for test in job.tests:
            traced = next(traces) if test in items else Traced(False, [], 0, False)
            self._reporter.event(replace(traced, at_import=at_import))
            self._reporter.next_step()

    def _alone(self, items: list[Any], seconds: float) -> Iterator[Traced]:
        for item in items:
            started = _childrens_seconds()
            found = list(forked(partial(self._plugin.run, [item]), seconds))
            hung, spent = None in found, _childrens_seconds() - started
            passed = not hung and found[0].outcome["outcome"] == "passed"
            yield Traced(passed, numbers_of(self._take_marks()), spent, hung)

    def _together(self, items: list[Any], seconds: float) -> Iterator[Traced]:
        """In one process, and in another after each that hangs."""

        def work(left: list[Any]) -> Iterator[Traced]:
            for one in self._plugin.run(left):
                passed, marks = one.outcome["outcome"] == "passed", numbers_of(self._take_marks())
                yield Traced(passed, marks, one.outcome["seconds"], False)

        done = 0
        while done < len(items):
            for traced in forked(partial(work, items[done:]), seconds):
                done += 1
                yield traced or Traced(False, numbers_of(self._take_marks()), seconds, True)

    def _first_failure(self, seconds: dict[str, float], edit: int, items: list[Any]) -> Any:
        self._board[0] = edit
        slowest = max(seconds[item.nodeid] for item in items)
        limit = max(_SLOWER_THAN_REFERENCE * slowest, _LEAST_SECONDS)
        results: Any = forked(partial(self._plugin.run, items), limit)
        try:
            for item, result in zip(items, results):
                if not result or result.outcome["outcome"] != "passed":
                    return item
            return None
        finally:
            results.close()

    def _catch(self, job: CatchInProject) -> None:
        """Tests that are wanted anyway go first, and so does each that has caught an edit."""
        items = self._plugin.collect(self._test_files, list(job.seconds))
        wanted: set[str | None] = set(job.wanted)
        first_failure = partial(self._first_failure, job.seconds)
        passes = lru_cache(None)(lambda test: not first_failure(0, [items[test]]))
        for edit, tests in job.edits:
            names = [t for t in sorted(tests, key=lambda t: t not in wanted) if t in items]
            starts = accumulate((job.seconds[t] for t in names), initial=0.0)
            most = float("inf") if job.tries_all else _SECONDS_FOR_AN_EDIT
            own = [items[t] for t, start in zip(names, starts) if start < most]
            killer = None
            while own and killer is None:
                item = first_failure(edit, own)
                # It must fail alone, and pass without the edit, or something else has broken it.
                fails_alone = item is own[0] or (item and first_failure(edit, [item]))
                if fails_alone and passes(item.nodeid):
                    killer = item.nodeid
                own = own[own.index(item) + 1 :] if item else []
            wanted.add(killer)
            self._reporter.event(Caught(killer))
            self._reporter.next_step()

    def _spent(self) -> float:
        """The processor's time, or else a part of the clock's, for tests that wait."""
        return max(sum(os.times()[:4]), (time.monotonic() - self._started) / 3)

    def _survey(self, job: SurveySuite) -> None:
        """Each file in a process of its own, which is started again after a test that stops it."""
        if job.package:
            with suppress(BaseException):
                importlib.import_module(job.package)
        for path in job.test_files:
            share = max(_SHARE_OF_A_FILE, 1 / len(job.test_files))
            done, end = job.done.get(path, 0), min(self._spent() + job.budget * share, job.budget)
            for _ in range(_MOST_STOPS_IN_A_FILE):
                if self._spent() >= end:
                    break
                work, event = partial(self._one_file, job, path, done, end - self._spent()), None
                for event in forked(work, job.test_seconds):
                    done += not isinstance(event, (FileCollected, ModulesUsed))
                    self._reporter.event(event or TestStopped(path=path))
                if event is not None:
                    break

    def _one_file(
        self, job: SurveySuite, path: str, done: int, seconds: float
    ) -> Iterator[Message]:
        self._started = time.monotonic()  # a new process has spent nothing
        signal.setitimer(signal.ITIMER_PROF, _COLLECT_SECONDS)
        items = list(self._plugin.collect([path], []).values())
        yield FileCollected(path, list(self._plugin.errors.values()), len(items))
        items = items[done:]
        self._take_marks()
        tree, count = f"{_places['tree']}/", 0
        for result in self._plugin.run([] if job.only_compiles else items):
            files = _module_files().values() if len(sys.modules) != count else ()
            imported = [os.path.normpath(one)[len(tree) :] for one in files if one.startswith(tree)]
            marks, count = zlib.compress(self._take_marks(), 1), len(sys.modules)
            yield TestSurveyed(
                result.test, result.outcome, marks, imported, _childrens_seconds() > 0
            )
            if self._spent() > seconds:
                break
        yield ModulesUsed(path, self._foreign_modules())
