"""Run a repository's own tests and doctests, and report how they use some of its classes."""

from __future__ import annotations

import builtins
import collections
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import unittest
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from classmill.core.inside.tagging import Message
from classmill.harness.inside.seeding import fix_chance
from classmill.mining.standalone.inside.effort import Effort
from classmill.mining.standalone.inside.spying import CallHistory, Spy
from classmill.sandbox.inside.watching import Reporter

WATCH = "__classmill_watch__"
_TEST_SECONDS = 2
_SHARE_OF_A_FILE, _SHARE_OF_UNRELATED = 0.2, 0.25
_MOST_ALIKE, _MOST_OF_A_CLASS = 3, 400
_PYTEST = (
    "-q --tb=no --assert=plain -p no:cacheprovider -p no:warnings -p no:faulthandler "
    "--continue-on-collection-errors -o addopts= -c /dev/null"
)


class RecordCalls(Message):
    files: dict[str, bytes]
    roots: list[str]
    modules: list[str]
    required: list[str]  # modules that get a stand-in if they are missing
    test_files: list[tuple[str, bool]]  # each with whether it names a candidate
    budget: float


class CallsRecorded(Message):
    class_id: str
    steps: list[list[Any]]


class Interrupted(Message):
    hung: bool = True


def prepare(job: RecordCalls) -> Callable[[Reporter], None]:
    return lambda reporter: _Recording(job, reporter).run()


class _AnythingType(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, _key: Any) -> Any:
        return cls

    def __or__(cls, _other: Any) -> Any:
        return cls

    __ror__ = __or__


class _Anything(metaclass=_AnythingType):
    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __call__(self, *arguments: Any, **_: Any) -> Any:
        return arguments[0] if arguments and callable(arguments[0]) else self

    def __getattr__(self, name: str) -> Any:
        return getattr(_Anything, name)()


class _StandIns:
    """For packages that are not installed. Only calls are recorded, so they need not work."""

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        if name.partition(".")[0] in self._names:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, _spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__getattr__ = lambda name: getattr(_Anything, name)  # type: ignore[method-assign]


def _pretend_installed() -> None:
    """Many packages ask for their own version as they are imported."""
    from importlib import metadata

    real = metadata.version

    def version(name: str) -> str:
        try:
            return real(name)
        except metadata.PackageNotFoundError:
            return "1.0.0"

    metadata.version = version  # type: ignore[assignment]


class _Recording:
    def __init__(self, job: RecordCalls, reporter: Reporter) -> None:
        self._job, self._reporter, self._spy = job, reporter, Spy()
        self._seen: set[str] = set()
        self._counts: collections.Counter[Any] = collections.Counter()
        self.effort, self._deadline = Effort(), 0.0
        self._tests_run = 0

    def run(self) -> None:
        job, effort = self._job, self.effort
        fix_chance(0)
        has_pytest = importlib.util.find_spec("pytest") is not None
        if has_pytest:
            importlib.import_module("pytest")
        self._unpack()
        for module in job.modules:
            with effort.within(job.budget * _SHARE_OF_A_FILE):
                self._doctests(module)
            self._report()
        for path, is_related in job.test_files:
            end = job.budget * (1 if is_related else _SHARE_OF_UNRELATED)
            self._deadline = min(end, effort.seconds + job.budget * _SHARE_OF_A_FILE)
            if effort.seconds < self._deadline:
                with effort.within(self._deadline - effort.seconds + _TEST_SECONDS):
                    (self._with_pytest if has_pytest else self._with_unittest)(path)
                self._report()

    def _unpack(self) -> None:
        job, self._root = self._job, os.getcwd()
        for path, data in job.files.items():
            with suppress(OSError):
                os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
                with open(path, "wb") as file:
                    file.write(data)
        sys.path[:0] = [os.path.abspath(root) for root in job.roots]
        # The repository may be a package that pytest itself has imported.
        own = {module.partition(".")[0] for module in job.modules} - {"pytest", "_pytest"}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
        sys.meta_path.append(_StandIns(job.required))
        sys.dont_write_bytecode = False
        _pretend_installed()
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        setattr(builtins, WATCH, self._spy.watch)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            os.dup2(nowhere, descriptor)

    def _doctests(self, name: str) -> None:
        import doctest

        module = importlib.import_module(name)
        package = vars(sys.modules[name.partition(".")[0]])
        finder, runner = doctest.DocTestFinder(), doctest.DocTestRunner(verbose=False)
        earlier = {**package, name.partition(".")[0]: sys.modules[name.partition(".")[0]]}
        # One docstring often goes on with the objects of another.
        for test in sorted(finder.find(module), key=lambda one: one.lineno or 0):
            test.globs = {**earlier, **test.globs}
            runner.run(test, out=lambda _: None, clear_globs=False)
            earlier = test.globs
            self._report()

    def _with_unittest(self, path: str) -> None:
        sys.path.append(os.path.dirname(os.path.abspath(path)))
        module = importlib.import_module(os.path.basename(path)[: -len(".py")])
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            suite.run(unittest.TestResult())
            self._report()
        for name, function in list(vars(module).items()):
            if name.startswith("test") and callable(function):
                with suppress(Exception):
                    function()
                self._report()

    def _with_pytest(self, path: str) -> None:
        pytest, before = sys.modules["pytest"], self._tests_run
        for flags in ([], ["--noconftest"]):
            if self._tests_run == before:
                os.chdir(self._root)
                arguments = [*_PYTEST.split(), "--rootdir", ".", *flags, f"./{path}"]
                pytest.main(arguments, [_Plugin(self)])

    def after_test(self) -> bool:
        """Reports what the test has called, and says whether there is time for another."""
        self._tests_run += 1
        self._report()
        return self.effort.seconds < self._deadline

    def _report(self) -> None:
        histories = self._spy.take()
        if self.effort.was_interrupted:  # how far that test came is a matter of chance
            histories, self._deadline, self.effort.was_interrupted = [], 0, False
            self._reporter.event(Interrupted())
        for history in histories:
            for kind in history.kind.__mro__:
                if self._spy.watched.get(kind):
                    self._report_one(history, kind)

    def _report_one(self, history: CallHistory, kind: type) -> None:
        """What is done with a subclass shows how to use its base too."""
        class_id, own = self._spy.watched[kind], history.kind.__name__
        steps = [
            [target, *(kind.__name__ if n == own else n for n in (owner, name)), *rest]
            for target, owner, name, *rest in history.steps
        ]
        text = re.sub(r"\bv\d+\b", "v", f"{class_id} {steps}")
        shape = class_id, frozenset((one[2], *(a[:1] for a in one[3][:3])) for one in steps)
        is_new = text not in self._seen and self._counts[shape] < _MOST_ALIKE
        if is_new and self._counts[class_id] < _MOST_OF_A_CLASS:
            self._seen.add(text)
            self._counts.update([shape, class_id])
            self._reporter.event(CallsRecorded(class_id, steps))


class _Plugin:
    def __init__(self, recording: _Recording) -> None:
        self._recording = recording

    def pytest_runtest_setup(self) -> None:
        self._recording.effort.allow(_TEST_SECONDS)

    def pytest_runtest_teardown(self, item: Any) -> None:
        self._recording.effort.allow(2 * _TEST_SECONDS)
        if not self._recording.after_test():
            item.session.shouldstop = "out of time"
