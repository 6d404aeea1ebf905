"""Two jobs: which marks of a class each test reaches, and which test catches each mutant."""

from __future__ import annotations

import unittest
from collections.abc import Callable
from contextlib import suppress
from time import process_time
from typing import Any

from classmill.harness.inside.jobs import CatchInModule, Caught, Module, Traced, TraceInModule
from classmill.harness.inside.probing import Guard, Loader, is_deliberate
from classmill.harness.inside.seeding import fix_chance
from classmill.harness.inside.sharing import publish
from classmill.sandbox.inside.watching import Reporter

_ACCIDENTS = (TypeError, AttributeError, NameError, RecursionError)
_SLOWER_THAN_REFERENCE = 10
_LEAST_SECONDS, _IMPORT_SECONDS = 0.15, 8


def prepare(job: TraceInModule | CatchInModule) -> Callable[[Reporter], None]:
    if isinstance(job, TraceInModule):
        return lambda reporter: _Measuring(job.module, reporter).trace(job)
    return lambda reporter: _Measuring(job.module, reporter).catch(job)


class _Measuring:
    def __init__(self, module: Module, reporter: Reporter) -> None:
        fix_chance(0)
        self._module, self._reporter = module, reporter
        self._loader = Loader(module.before, module.after)
        self._tests = self._loader.compiled(module.test, "<tests>")
        self._guard = Guard(module.forbids_harm)
        self._accident: str | None = None
        self._original = self._loader.compiled(module.code)
        self._sound: set[str] = set()  # the tests that pass on it within a mutant's time
        self._hung = False  # whether one has run out of that time
        # No test's time is to include the imports.
        with self._guard.watching(_IMPORT_SECONDS), suppress(Exception, SystemExit):
            self._load(self._original)

    def _load(self, code: Any) -> dict[str, Any]:
        """The tests get names of their own, as in an evaluation."""
        own = self._loader.load(code)
        names = own if self._module.shares_globals else dict(own)
        exec(self._tests, names)
        publish(names, own)
        return names

    def _passes(self, names: dict[str, Any], name: str) -> bool:
        owner, _, method = name.partition(".")
        result = unittest.TestResult()
        # Formatting a traceback takes longer than most tests.
        result._exc_info_to_string = lambda *_: ""  # type: ignore[attr-defined]
        unittest.TestSuite([names[owner](method)]).run(result)
        return result.wasSuccessful() and not (result.skipped or result.expectedFailures)

    def _notice_accidents(self) -> None:
        context = unittest.case._AssertRaisesContext
        leave = context.__exit__

        def noticing(own: Any, kind: Any, error: Any, trace: Any) -> bool:
            if isinstance(error, _ACCIDENTS) and not is_deliberate(error):
                self._accident = kind.__name__
            return leave(own, kind, error, trace)

        context.__exit__ = noticing  # type: ignore[method-assign,assignment,unused-ignore]

    def trace(self, job: TraceInModule) -> None:
        self._notice_accidents()
        guard = self._guard
        for name in job.tests:
            passed, self._accident, started = False, None, process_time()
            self._loader.marks = set()
            names = None
            with guard.watching(job.seconds), suppress(Exception, SystemExit):
                names = self._load(self._original)
            if names is not None:
                with guard.watching(job.seconds, self._module.forbids_harm):
                    passed = self._passes(names, name)
            passed = passed and not (guard.hung or guard.harm)
            marks, seconds = sorted(self._loader.marks), process_time() - started
            self._reporter.event(
                Traced(
                    passed, marks, seconds, guard.hung, guard.harm, guard.outside, self._accident
                )
            )
            self._reporter.next_step()

    def _fails(self, code: Any, names: dict[str, Any], name: str, seconds: float) -> bool:
        """An empty `names` is filled with a new module."""
        passed = False
        limit = max(_SLOWER_THAN_REFERENCE * seconds, _LEAST_SECONDS)
        with self._guard.watching(limit), suppress(Exception, SystemExit):
            if not names:
                names["module"] = self._load(code)
            passed = self._passes(names["module"], name)
        return not passed or self._guard.hung

    def _killer(self, code: Any, tests: list[tuple[str, float]]) -> str | None:
        shared: dict[str, Any] = {}
        for name, seconds in tests:
            # It must fail alone too, or it might be an earlier test that has broken it.
            if self._fails(code, shared, name, seconds) and self._fails(code, {}, name, seconds):
                if name not in self._sound and not self._fails(self._original, {}, name, seconds):
                    self._sound.add(name)
                if name in self._sound:
                    return name
                self._hung |= self._guard.hung
        return None

    def catch(self, job: CatchInModule) -> None:
        """Tests that are wanted anyway go first, and so does each that has caught a mutant."""
        source = self._module.code
        wanted: set[str | None] = set(job.wanted)
        for start, end, text, reaching in job.edits:
            try:
                code = self._loader.compiled(source[:start] + text + source[end:])
            except SyntaxError:
                self._reporter.event(Caught(None, is_valid=False))
            else:
                tests = [(name, job.seconds[name]) for name in reaching]
                killer = self._killer(code, sorted(tests, key=lambda one: one[0] not in wanted))
                wanted.add(killer)
                self._reporter.event(Caught(killer, hung=self._hung))
            self._reporter.next_step()
