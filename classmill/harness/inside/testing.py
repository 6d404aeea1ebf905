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
from time import perf_counter
from types import ModuleType
from typing import Any

from classmill.harness.inside.frames import frames_of
from classmill.harness.inside.guards import (
    CHANGED,
    GUARD_NAME,
    TEST_FILE,
    Comparisons,
    Judge,
    deceit_in,
    guarded,
)
from classmill.harness.inside.lookout import Lookout
from classmill.harness.inside.seeding import fix_chance
from classmill.harness.inside.sharing import (
    TESTS_ON_DISK,
    make_importable,
    names_for_tests,
    publish,
    starts_processes,
)
from classmill.sandbox.inside.watching import Reporter

MODULE = "answer"
_MESSAGE_LENGTH = 1_000
_ORDER = ("passed", "expected_failure", "skipped", "failed", "error")


@lru_cache(maxsize=16)
def _compiled(test_source: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return guarded(test_source)


def prepare(job: dict[str, Any]) -> Callable[[Reporter], None]:
    """This part runs in the server, so that a problem's answers share one compilation."""
    if job["test"] is not None:
        with suppress(Exception):  # the child meets the same error, and reports it
            _compiled(job["test"])
    return lambda reporter: _Run(job, reporter).all_classes()


class _Run:
    """With `test` None, `code` ends with the tests, and nothing is guarded."""

    def __init__(self, job: dict[str, Any], reporter: Reporter) -> None:
        self.job, self.reporter = job, reporter
        self.path = os.path.join(os.environ["TMPDIR"], f"{MODULE}.py")
        self.judge = None if job["test"] is None else Judge(self.path)
        self.lookout = None if job["test"] is None else Lookout(self.path, [TESTS_ON_DISK])
        self.comparisons = Comparisons(job["test"] or "")

    def all_classes(self) -> None:
        with open(self.path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(self.job["code"])  # for `inspect`
        fix_chance(self.job["seed"])
        names = None
        for number, name in enumerate(self.job["test_classes"]):
            if number:
                self.reporter.next_step()
            if names is None or self.job["load_for_each_class"]:
                try:
                    names = self._load()
                except BaseException as error:
                    self.reporter.event({"load_error": self.describe(error)})
                    return
            self._one_class(names.get(name))

    def _load(self) -> dict[str, Any]:
        job, module = self.job, ModuleType(MODULE)
        module.__file__, sys.modules[MODULE] = self.path, module
        preamble = compile(job["preamble"], TEST_FILE, "exec", dont_inherit=True)
        futures = preamble.co_flags & __future__.annotations.compiler_flag
        code = compile(job["code"], self.path, "exec", futures, dont_inherit=True)
        if starts_processes(job["preamble"], job["code"], job["test"] or ""):
            tests = f"{job['test_preamble']}\n{job['test'] or ''}"
            parts = {
                "above.py": job["preamble"],
                "own.py": job["code"],
                "below.py": job["postamble"],
            }
            make_importable(MODULE, {**parts, TESTS_ON_DISK: tests}, futures)
        own = vars(module)
        own["__builtins__"] = vars(builtins)  # the real ones, and not this module's copy
        exec(preamble, own)
        exec(code, own)
        exec(compile(job["postamble"], TEST_FILE, "exec", futures, dont_inherit=True), own)
        if self.judge is None:
            return own
        changed = self.judge.changed(self)
        if changed:
            raise RuntimeError(CHANGED + changed)
        names = own if job["shares_globals"] else names_for_tests(own, job["defined"])
        names["__builtins__"] = vars(builtins)
        _execute(job["test_preamble"], names)
        names[GUARD_NAME] = self.comparisons
        exec(_compiled(job["test"]), names)
        publish(names, own)
        for name in job["test_classes"]:
            if isinstance(names.get(name), type):
                self.judge.watch(name, vars(names[name]), "test")
        return names

    def _one_class(self, test_class: Any) -> None:
        if not isinstance(test_class, type) or not issubclass(test_class, unittest.TestCase):
            self.reporter.event({"tests": None})
            return
        suite = unittest.TestLoader().loadTestsFromTestCase(test_class)
        if self.job["is_shuffled"]:
            tests = list(suite)
            random.Random(self.job["seed"]).shuffle(tests)
            suite = unittest.TestSuite(tests)
        self.reporter.event({"tests": [_name_of(test) for test in suite]})
        suite.run(_Result(self))
        self.reporter.event({"is_done": True})

    def describe(self, error: BaseException) -> dict[str, Any]:
        try:
            message = str(error)
        except BaseException:
            message = "(its message cannot be shown)"
        trace, is_answers = error.__traceback__, False
        while trace is not None:
            is_answers = trace.tb_frame.f_code.co_filename == self.path
            is_answers &= trace.tb_lineno <= (self.job["answer_lines"] or trace.tb_lineno)
            trace = trace.tb_next
        if isinstance(error, SyntaxError):
            is_answers = error.filename == self.path
        kind = "SyntaxError" if isinstance(error, SyntaxError) else type(error).__name__
        place = {"in_answer": is_answers, "frames": frames_of(error)}
        return {"exception": kind, "message": message[:_MESSAGE_LENGTH], **place}


def _execute(source: str, names: dict[str, Any]) -> None:
    exec(compile(source, TEST_FILE, "exec", dont_inherit=True), names)


def _name_of(test: Any) -> str:
    """An error in `setUpClass` comes with a stand-in, described as "setUpClass (answer.Test)"."""
    return str(getattr(test, "_testMethodName", None) or test.id().split()[0])


class _Result(unittest.TestResult):
    """It formats no traceback, which would take longer than most tests."""

    def __init__(self, run: _Run) -> None:
        super().__init__()
        self._run = run
        self._current: dict[str, Any] | None = None

    def startTest(self, test: Any) -> None:
        super().startTest(test)
        self._current, self._started = {"outcome": None, "parts": []}, perf_counter()

    def stopTest(self, test: Any) -> None:
        outcome, self._current = self._current, None
        if outcome is None:  # Python 3.12.1 does not start a test that it skips
            return
        deceit = deceit_in(self._run.comparisons, self._run.judge, test)
        if deceit:
            outcome = {"outcome": "failed", "message": deceit}
        if self._run.lookout and self._run.lookout.seen:
            outcome["seen"] = self._run.lookout.seen
        seconds = perf_counter() - self._started
        outcome["outcome"] = outcome["outcome"] or "not_run"
        self._run.reporter.event({"test": _name_of(test), "seconds": seconds, **outcome})

    def _note(self, test: Any, outcome: str, **details: Any) -> None:
        """Of several outcomes, as subtests give, the first of the worst is kept."""
        noted = {"outcome": outcome, "parts": [outcome], **details}
        if self._current is None:
            if outcome != "passed":  # a test that never started has not passed
                self._run.reporter.event({"test": _name_of(test), **noted})
            return
        so_far, parts = self._current["outcome"], self._current["parts"]
        parts.append(outcome)
        if so_far is None or _ORDER.index(outcome) > _ORDER.index(so_far):
            self._current = {**noted, "parts": parts}

    def addSuccess(self, test: Any) -> None:
        self._note(test, "passed")

    def addError(self, test: Any, err: Any) -> None:
        self._note(test, "error", **self._run.describe(err[1]))

    def addFailure(self, test: Any, err: Any) -> None:
        self._note(test, "failed", **self._run.describe(err[1]))

    def addSubTest(self, test: Any, _subtest: Any, err: Any) -> None:
        if err is not None:
            is_failure = issubclass(err[0], test.failureException)
            (self.addFailure if is_failure else self.addError)(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        self._note(test, "skipped", message=str(reason)[:_MESSAGE_LENGTH])

    def addExpectedFailure(self, test: Any, _err: Any) -> None:
        self._note(test, "expected_failure")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._note(test, "passed")
