"""The jobs on a project's tests: survey them all, or run some together, alone, or on edits."""

from __future__ import annotations

import base64
import importlib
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
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, Callable, Iterator

from classmill.harness.inside.forking import forked
from classmill.harness.inside.lookout import Lookout
from classmill.harness.inside.plugin import BLOCKING, Plugin, import_plugins, import_pytest
from classmill.harness.inside.seeding import fix_chance
from classmill.harness.inside.sparing import prepare_pytest
from classmill.harness.inside.view import View
from classmill.sandbox.inside.watching import Reporter

# A file, so that the processes which a test starts share it: the active edit, and then the marks.
BOARD = "/tmp/board"
IMPORTED = "/tmp/imported"
FIRST_MARK = 1
_COLLECT_SECONDS, _MOST_STOPS_IN_A_FILE, _SHARE_OF_A_FILE = 20, 3, 0.25
_SLOWER_THAN_REFERENCE, _LEAST_SECONDS = 10, 0.5
_SECONDS_FOR_AN_EDIT = 1.0  # it counts as not caught if the tests of that long miss it
_places: dict[str, str] = {}


def start(source: str, tree: str, root: str, environment: str) -> View | None:
    """The tree comes last, so that no module of the project is in the server.

    With no `source`, the tree itself is there, to write bytecode into.
    """
    _places.update(tree=tree, root=os.path.join(tree, root))
    os.environ["PATH"] = f"{environment}/bin:{os.environ['PATH']}"
    if not source:
        return None
    random.Random("")  # its first use of a text as a seed loads a hash function
    with suppress(Exception):  # then pytest needs the project, and each job imports both
        import_pytest()
        import_plugins()
        prepare_pytest(BLOCKING)
    for name in [name for name in sys.modules if name.partition(".")[0] not in sys.modules]:
        del sys.modules[name]  # what a failed import has left
    view = View(source, tree)
    sys.path_importer_cache.clear()
    site.addsitedir(sysconfig.get_path("purelib"))  # its links to the tree led nowhere until now
    return view


def prepare(job: dict[str, Any]) -> Callable[[Reporter], None]:
    return lambda reporter: _Suite(job, reporter).main()


def _mend_old_settings() -> None:
    """pytest once read this section, and now refuses to start where it stands."""
    with suppress(OSError), open("setup.cfg", "r+b") as file:
        text = re.sub(rb"(?m)^\[pytest\]", b"[tool:pytest]", file.read())
        file.seek(0)
        file.write(text)


def _childrens_seconds() -> float:
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


class _Suite:
    def __init__(self, job: dict[str, Any], reporter: Reporter) -> None:
        self._job, self._reporter, self._started = job, reporter, time.monotonic()
        self._path = os.path.join(_places["tree"], next(iter(job["files"]), ""))
        self._plugin = Plugin(self._path, job["action"] == "run", self._work)

    def main(self) -> None:
        job, nowhere = self._job, os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            os.dup2(nowhere, descriptor)
        for path, data in job["files"].items():
            with open(os.path.join(_places["tree"], path), "wb") as file:
                file.write(base64.b64decode(data))
        with open(BOARD, "w+b") as board:
            board.truncate(FIRST_MARK + job.get("marks", 0))
            self._board = mmap.mmap(board.fileno(), 0)
        os.chdir(_places["root"])
        sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
        if job["action"] == "warm":
            sys.dont_write_bytecode = False
            _mend_old_settings()
        if job["action"] == "run":
            self._lookout = Lookout(self._path, job["test_files"])
        fix_chance(job["seed"])
        self._modules = set(sys.modules)
        self._reporter.event({"load_error": self._plugin.start(job["test_files"][:1])})

    def _work(self) -> None:
        """It never returns, as pytest takes longer to finish than most tests do."""
        actions = {"run": self._run, "trace": self._trace, "catch": self._catch}
        actions.get(self._job["action"], self._survey)()
        self._reporter.done()

    def _items(self, tests: list[str]) -> dict[str, Any]:
        return self._plugin.collect(self._job["test_files"], tests)

    def _take_marks(self) -> str:
        marks = self._board[FIRST_MARK:]
        self._board[FIRST_MARK:] = bytes(len(marks))
        return base64.b64encode(zlib.compress(marks, 1)).decode()

    def _run(self) -> None:
        groups = self._job["groups"]
        items = self._items([test for tests in groups for test in tests])
        outcomes = self._plugin.run([items[t] for tests in groups for t in tests if t in items])
        for number, tests in enumerate(groups):
            if number:
                self._reporter.next_step()
            self._reporter.event({"errors": self._plugin.errors})
            for _ in items.keys() & tests:
                outcome = {**next(outcomes), "is_imported": os.path.exists(IMPORTED)}
                self._reporter.event({**outcome, "seen": self._lookout.seen})
            self._reporter.event({"is_done": True})
        if self._job.get("lists_modules"):
            self._reporter.event({"modules": self._foreign_modules()})

    def _foreign_modules(self) -> list[str]:
        """Those that the tests have imported from outside the project."""
        new = {
            n: getattr(m, "__file__", None)
            for n, m in list(sys.modules.items())
            if n not in self._modules
        }
        own = {
            n.partition(".")[0] for n, file in new.items() if str(file).startswith(_places["tree"])
        }
        public = (name for name, file in new.items() if file and "._" not in f".{name}")
        return sorted(n for n in public if n.partition(".")[0] not in own and n.count(".") < 2)

    def _trace(self) -> None:
        items, at_import = self._items(self._job["items"]), self._take_marks()
        for test in self._job["items"]:
            started = _childrens_seconds()
            found: list[Any] = [{}]
            if test in items:
                found = list(
                    forked(partial(self._plugin.run, [items[test]]), self._job["test_seconds"])
                )
            self._reporter.event(
                {
                    "passed": bool(found[-1]) and found[0]["outcome"] == "passed",
                    "hung": None in found,
                    "seconds": _childrens_seconds() - started,
                    "marks": self._take_marks(),
                    "at_import": at_import,
                }
            )
            self._reporter.next_step()

    def _first_failure(self, edit: int, items: list[Any]) -> Any:
        self._board[0] = edit
        slowest = max(self._job["test_seconds"][item.nodeid] for item in items)
        limit = max(_SLOWER_THAN_REFERENCE * slowest, _LEAST_SECONDS)
        outcomes: Any = forked(partial(self._plugin.run, items), limit)
        try:
            failed = (i for i, one in zip(items, outcomes) if not one or one["outcome"] != "passed")
            return next(failed, None)
        finally:
            outcomes.close()

    def _catch(self) -> None:
        """Tests that are wanted anyway go first, and so does each that has caught an edit."""
        items, wanted = self._items(list(self._job["test_seconds"])), set(self._job["wanted"])
        seconds = self._job["test_seconds"]
        passes = lru_cache(None)(lambda test: not self._first_failure(0, [items[test]]))
        for edit, tests in self._job["items"]:
            names = [t for t in sorted(tests, key=lambda t: t not in wanted) if t in items]
            starts = accumulate((seconds[t] for t in names), initial=0)
            own = [items[t] for t, start in zip(names, starts) if start < _SECONDS_FOR_AN_EDIT]
            killer = None
            while own and killer is None:
                item = self._first_failure(edit, own)
                # It must fail alone, and pass without the edit, or something else has broken it.
                fails_alone = item is own[0] or (item and self._first_failure(edit, [item]))
                if fails_alone and passes(item.nodeid):
                    killer = item.nodeid
                own = own[own.index(item) + 1 :] if item else []
            wanted.add(killer)
            self._reporter.event({"killer": killer})
            self._reporter.next_step()

    def _spent(self) -> float:
        """The processor's time, or else a part of the clock's, for tests that wait."""
        return max(sum(os.times()[:4]), (time.monotonic() - self._started) / 3)

    def _survey(self) -> None:
        """Each file in a process of its own, which is started again after a test that stops it."""
        job = self._job
        for name in job["modules"]:
            with suppress(BaseException):
                importlib.import_module(name)
        for path in job["test_files"]:
            done, end = 0, min(self._spent() + job["budget"] * _SHARE_OF_A_FILE, job["budget"])
            for _ in range(_MOST_STOPS_IN_A_FILE):
                if self._spent() >= end:
                    break
                one: Any = {}
                for one in forked(
                    partial(self._one_file, path, done, end - self._spent()), job["test_seconds"]
                ):
                    done += one is None or "test" in one
                    self._reporter.event(one or {"stopped": path})
                if one is not None:
                    break

    def _one_file(self, path: str, done: int, seconds: float) -> Iterator[dict[str, Any]]:
        self._started = time.monotonic()  # a new process has spent nothing
        signal.setitimer(signal.ITIMER_PROF, _COLLECT_SECONDS)
        items = list(self._plugin.collect([path], []).values())[done:]
        yield {"file": path, "errors": self._plugin.errors, "tests": len(items)}
        self._take_marks()
        for outcome in self._plugin.run(items if self._job["action"] == "survey" else []):
            yield {**outcome, "marks": self._take_marks()}
            if self._spent() > seconds:
                return
