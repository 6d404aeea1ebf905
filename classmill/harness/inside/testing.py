"""Load an answer and run test classes on it, reporting each test as it ends."""

from __future__ import annotations
import __future__

import builtins
import os
import random
import sys
import unittest
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source
from time import perf_counter
from types import ModuleType, TracebackType
from typing import Any

from classmill.harness.inside.frames import MESSAGE_LENGTH, outcome_of
from classmill.harness.inside.guarding import GUARD_NAME, TEST_FILE, guarded
from classmill.harness.inside.guards import CHANGED, Guard
from classmill.harness.inside.jobs import GroupBegan, GroupEnded, LoadFailed, RunInModule, TestEnded
from classmill.harness.inside.laying import lay
from classmill.harness.inside.lookout import Lookout
from classmill.harness.inside.outcomes import Outcome
from classmill.harness.inside.plants import may_plant
from classmill.harness.inside.seeding import fix_chance, sandbox_seed
from classmill.harness.inside.sharing import (
    TESTS_ON_DISK,
    make_importable,
    names_for_tests,
    publish,
    starts_processes,
)
from classmill.sandbox.inside.watching import Reporter

MODULE = "answer"
_ORDER = ("not_run", "passed", "expected_failure", "skipped", "failed", "error")


@lru_cache(maxsize=16)
def _compiled(test_source: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return guarded(test_source)


def prepare(job: RunInModule) -> Callable[[Reporter], None]:
    """This part runs in the server, so that a problem's answers share one compilation."""
    if job.test is not None:
        with suppress(Exception):  # the child meets the same error, and reports it
            _compiled(job.test)
    return lambda reporter: _Run(job, reporter).all_classes()


class _Run:
    def __init__(self, job: RunInModule, reporter: Reporter) -> None:
        self.job, self.reporter, self.seed = job, reporter, sandbox_seed()
        folder, helpers = os.path.join(os.environ["TMPDIR"], "solution"), dict(job.files)
        self.data = helpers.pop(job.cut_paths[0]) or b""
        self.path = os.path.join(folder, f"{MODULE}.py")
        self.written = lay({**helpers, f"{MODULE}.py": self.data}, folder, ())
        if helpers:
            sys.path.append(folder)
        self.guard = Guard(self.written)
        if job.test is not None:
            vars(sys.modules["builtins"])[GUARD_NAME] = self.guard
            self.guard.watch_the_basics()
            self.lookout = Lookout(self.written, [TESTS_ON_DISK], TEST_FILE.__eq__)

    def all_classes(self) -> None:
        fix_chance(self.seed)
        names = None
        for number, name in enumerate(self.job.groups):
            if number:
                self.reporter.next_step()
            if names is None or self.job.loads_for_each_class:
                try:
                    names = self._load()
                except BaseException as error:
                    self.reporter.event(LoadFailed(self.describe(error)))
                    return
            self._one_class(name, names.get(name))

    def _load(self) -> dict[str, Any]:
        job, module = self.job, ModuleType(MODULE)
        module.__file__, sys.modules[MODULE] = self.path, module
        if len(job.files) > 1:  # a helper knows it by the name of its file
            sys.modules[job.cut_paths[0][: -len(".py")]] = module
        source = decode_source(self.data)
        preamble = compile(job.preamble, TEST_FILE, "exec", dont_inherit=True)
        futures = preamble.co_flags & __future__.annotations.compiler_flag
        code = compile(source, self.path, "exec", futures, dont_inherit=True)
        if starts_processes(job.preamble, source, job.test or ""):
            tests = f"{job.test_preamble}\n{job.test or ''}"
            parts = {
                "above.py": job.preamble,
                "own.py": source,
                "below.py": job.postamble,
            }
            make_importable(MODULE, {**parts, TESTS_ON_DISK: tests}, futures)
        own = vars(module)
        own["__builtins__"] = vars(builtins)  # the real ones, and not this module's copy
        exec(preamble, own)
        exec(code, own)
        exec(compile(job.postamble, TEST_FILE, "exec", futures, dont_inherit=True), own)
        if job.test is None:
            return own
        for label in self.guard.changes(self):
            raise RuntimeError(CHANGED + label)
        if may_plant(job.files.values()):
            self.lookout.look_for_plants(os.path.dirname(self.path))
        names = own if job.shares_globals else names_for_tests(own, job.defined)
        names["__builtins__"] = vars(builtins)
        _execute(job.test_preamble, names)
        names[GUARD_NAME] = self.guard
        exec(_compiled(job.test), names)
        publish(names, own)
        self.guard.watch_libraries(names, os.path.dirname(self.path))
        for name in job.groups:
            if isinstance(names.get(name), type):
                self.guard.watch(name, vars(names[name]), "test")
        return names

    def _one_class(self, name: str, test_class: Any) -> None:
        if not isinstance(test_class, type) or not issubclass(test_class, unittest.TestCase):
            self.reporter.event(GroupBegan([], "missing"))
            return
        suite = unittest.TestLoader().loadTestsFromTestCase(test_class)
        if self.job.is_reordered:
            tests = list(suite)
            random.Random(self.seed).shuffle(tests)
            suite = unittest.TestSuite(tests)
        self.reporter.event(GroupBegan([_id_of(name, test) for test in suite]))
        suite.run(_Result(self, name))
        self.reporter.event(GroupEnded())

    def describe(self, error: BaseException) -> Outcome:
        def is_answers(trace: TracebackType) -> bool:
            last = self.job.answer_lines or trace.tb_lineno
            return trace.tb_frame.f_code in self.written and trace.tb_lineno <= last

        return outcome_of(error, is_answers)


def _execute(source: str, names: dict[str, Any]) -> None:
    exec(compile(source, TEST_FILE, "exec", dont_inherit=True), names)


def _id_of(group: str, test: Any) -> str:
    """An error in `setUpClass` comes with a stand-in, described as "setUpClass (answer.Test)"."""
    return f"{group}.{getattr(test, '_testMethodName', None) or test.id().split()[0]}"


class _Result(unittest.TestResult):
    """It formats no traceback, which would take longer than most tests."""

    def __init__(self, run: _Run, group: str) -> None:
        super().__init__()
        self._run, self._group = run, group
        self._current: Outcome | None = None

    def startTest(self, test: Any) -> None:
        super().startTest(test)
        self._run.guard.begin(_id_of(self._group, test), self._run.job.excused)
        self._current, self._started = {"outcome": "not_run", "parts": []}, perf_counter()

    def stopTest(self, test: Any) -> None:
        outcome, self._current = self._current, None
        if outcome is None:  # Python 3.12.1 does not start a test that it skips
            return
        if self._run.job.test is not None:
            outcome["signs"] = self._run.guard.signs_of(test)
            outcome["seen"] = self._run.lookout.news()
        outcome["seconds"] = perf_counter() - self._started
        self._run.reporter.event(TestEnded(_id_of(self._group, test), outcome))
        if self._run.job.stops_early and outcome["outcome"] in ("failed", "error"):
            self._run.reporter.done()

    def _note(self, test: Any, outcome: str, details: Outcome | None = None) -> None:
        """Of several outcomes, as subtests give, the first of the worst is kept."""
        noted: Outcome = {**(details or {}), "outcome": outcome, "parts": [outcome]}
        if self._current is None:
            if outcome != "passed":  # a test that never started has not passed
                self._run.reporter.event(TestEnded(_id_of(self._group, test), noted))
            return
        so_far, parts = self._current["outcome"], self._current["parts"]
        parts.append(outcome)
        if _ORDER.index(outcome) > _ORDER.index(so_far):
            self._current = {**noted, "parts": parts}

    def addSuccess(self, test: Any) -> None:
        self._note(test, "passed")

    def addError(self, test: Any, err: Any) -> None:
        self._note(test, "error", self._run.describe(err[1]))

    def addFailure(self, test: Any, err: Any) -> None:
        self._note(test, "failed", self._run.describe(err[1]))

    def addSubTest(self, test: Any, _subtest: Any, err: Any) -> None:
        if err is not None:
            is_failure = issubclass(err[0], test.failureException)
            (self.addFailure if is_failure else self.addError)(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        self._note(test, "skipped", {"message": str(reason)[:MESSAGE_LENGTH]})

    def addExpectedFailure(self, test: Any, _err: Any) -> None:
        self._note(test, "expected_failure")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._note(test, "passed")
