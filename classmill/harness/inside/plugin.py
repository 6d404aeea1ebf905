"""Start pytest with a project's own settings, collect chosen tests, and read each outcome."""

from __future__ import annotations

import gc
import importlib
import io
import os
import sys
from contextlib import redirect_stderr, suppress
from time import perf_counter
from typing import Any, Callable, Container, Iterator

from classmill.harness.inside.frames import MESSAGE_LENGTH, outcome_of
from classmill.harness.inside.guarding import GUARD_NAME, Guarding
from classmill.harness.inside.guards import Guard, Idle
from classmill.harness.inside.jobs import Excused, TestEnded
from classmill.harness.inside.outcomes import Outcome
from classmill.harness.inside.racing import ForkWatch
from classmill.harness.inside.sparing import drop_other_parameters, only_files, only_methods
from classmill.harness.inside.stand_ins import stand_ins

# These measure, spread, shuffle, repeat, time or lint. Their options are then unknown, and dropped.
BLOCKED = (
    "cacheprovider stepwise faulthandler pastebin junitxml xdist xdist.looponfail pytest_cov cov "
    "randomly random_order reverse rerunfailures flaky pytest-retry timeout forked pytest_forked "
    "sugar html html_fixtures metadata testmon enabler checkdocs flake8 flakes pep8 pycodestyle "
    "pydocstyle pylint mypy black ruff isort"
).split()
BLOCKING = [word for name in BLOCKED for word in ("-p", f"no:{name}")]
_WRAPPED = "load_initial_conftests make_collect_report generate_tests runtest_makereport".split()
_THEIR_MARKS = "flaky timeout no_cover xdist_group forked random_order".split()
_DECIDING = "pytest _pytest.runner _pytest.python _pytest.unittest _pytest.outcomes".split()


def import_pytest() -> Any:
    """Imports pytest and its plugins, and makes a failure cost less than the tests do."""
    pytest = importlib.import_module("pytest")
    config, nodes = sys.modules["_pytest.config"], sys.modules["_pytest.nodes"]
    if not hasattr(pytest, "_is_prepared"):
        for name in config.default_plugins:
            importlib.import_module(f"_pytest.{name}")
        rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
        rewrite_asserts = rewrite.rewrite_asserts

        def guarding(module: Any, *arguments: Any, **keywords: Any) -> None:
            rewrite_asserts(module, *arguments, **keywords)
            Guarding().visit(module)

        rewrite.rewrite_asserts = guarding
        # What is blocked leaves settings, hooks and early imports behind, which are no mistakes.
        rewrite.AssertionRewritingHook._warn_already_imported = lambda *_, **__: None
        config.Config._validate_config_options = config.Config._validate_plugins = lambda _: None
        config.Config._checkversion = config.PytestPluginManager.check_pending = lambda _: None
        nodes.Node._repr_failure_py = lambda *_, **__: "failed"
        runner: Any = sys.modules["_pytest.runner"]
        runner._update_current_test_var = _note_only_the_phase
        config.Config._mark_plugins_for_rewrite = lambda *_, **__: None
        resolve = vars(config)["_resolve_warning_category"]

        def unless_absent(category: str) -> Any:
            """A filter may name a warning of a tool that is left out."""
            try:
                return resolve(category)
            except ImportError:
                return type("Absent", (Warning,), {})

        vars(config)["_resolve_warning_category"] = unless_absent
        consider = config.PytestPluginManager.consider_pluginarg

        def unless_blocked(manager: Any, name: str) -> None:
            if name not in BLOCKED and name.replace("pytest_", "") not in BLOCKED:
                consider(manager, name)

        config.PytestPluginManager.consider_pluginarg = unless_blocked
        pytest._is_prepared = True  # type: ignore[attr-defined]
    return pytest


def _note_only_the_phase(_item: Any, when: str | None) -> None:
    """An answer may know that it is being tested, but not by which test."""
    if when:
        os.environ["PYTEST_CURRENT_TEST"] = f"test ({when})"
    else:
        os.environ.pop("PYTEST_CURRENT_TEST", None)


def import_plugins() -> list[str]:
    """Gives the names of those that cannot be imported."""
    from importlib import metadata

    broken = []
    for point in (point for one in metadata.distributions() for point in one.entry_points):
        try:
            if point.group == "pytest11" and point.name not in BLOCKED:
                point.load()
        except Exception:
            broken.append(point.name)
    return broken


class Plugin:
    """`work` is called once pytest is ready, in place of its collection and its loop."""

    def __init__(
        self, written: Container[object], is_guarded: bool, work: Callable[[], None]
    ) -> None:
        self._written, self._work = written, work
        self._guard = Guard(written) if is_guarded else Idle(written)
        self._forks = ForkWatch()
        self._wanted: list[str] = []
        self._names: set[str] = set()
        self._outcome: Outcome = {}
        self._raised: Outcome = {}
        self.errors: dict[str, Outcome] = {}  # of collecting, by node id
        self.session: Any = None

    def start(self, files: list[str]) -> Outcome:
        """Returns only if pytest could not start, with the cause."""
        sys.modules["builtins"].__dict__[GUARD_NAME] = self._guard
        os.environ.pop("PYTEST_ADDOPTS", None)
        gc.disable()  # until the tests are collected, as nearly all that imports make stays
        try:
            pytest = import_pytest()
            for name in _WRAPPED:
                pytest.hookimpl(hookwrapper=True)(getattr(Plugin, f"pytest_{name}"))
            for name in ("collection", "pycollect_makeitem", "configure"):
                pytest.hookimpl(tryfirst=True)(getattr(Plugin, f"pytest_{name}"))
            words, said = [*BLOCKING, "--rootdir=.", *files], io.StringIO()
            status = pytest.main(words, [self])
            if status == pytest.ExitCode.USAGE_ERROR:
                words[:0] = [f"-pno:{name}" for name in import_plugins()]
                status = pytest.main(words, [self])
            # Under `filterwarnings = error`, a plugin's advice on its own settings ends the start.
            raised = self.errors.get("", {}).get("exception", "")
            if not self.session and raised.endswith("Warning") and hasattr(pytest, raised):
                self.errors.clear()
                words.insert(0, f"-Wignore::pytest.{raised}")
                status = pytest.main(words, [self])
            if status == pytest.ExitCode.USAGE_ERROR and "" not in self.errors:
                with redirect_stderr(said):  # only now, as tests must have the real stream
                    pytest.main(words, [self])
        except BaseException as error:
            return self.describe(error)
        why = " ".join(said.getvalue().split())[:MESSAGE_LENGTH] or f"status {int(status)}"
        return self.errors.get("", {"message": f"pytest did not start ({why})"})

    def describe(self, error: BaseException) -> Outcome:
        while (
            type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__context__
        ):
            error = error.__cause__ or error.__context__
        return outcome_of(error, lambda trace: trace.tb_frame.f_code in self._written)

    def pytest_load_initial_conftests(self, parser: Any, args: list[str]) -> Iterator[None]:
        if not isinstance(self._guard, Idle):
            self._guard.watch_the_basics()
            for name in _DECIDING:
                self._guard.watch(name, vars(sys.modules[name]))
            pytest = sys.modules["pytest"]
            for kind in (pytest.Function, pytest.TestReport, pytest.CallInfo, Plugin):
                self._guard.watch(kind.__name__, vars(kind))
        loaded: Any = yield
        if loaded.excinfo:
            self.errors[""] = self.describe(loaded.excinfo[1])
        unknown = parser.parse_known_and_unknown_args(args)[1]
        args[:] = [one for one in args if one not in unknown]

    def pytest_configure(self, config: Any) -> None:
        config.option.usepdb = config.option.collectonly = config.option.pyargs = False
        config.option.maxfail, config.option.no_header = 0, True
        for name in _THEIR_MARKS:
            config.addinivalue_line("markers", name)
        config.pluginmanager.register(stand_ins(sys.modules["pytest"], config))

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.errors.setdefault("", self.describe(excinfo.value))

    def pytest_collection(self, session: Any) -> bool:
        self.session = session
        try:
            self._work()
        except BaseException as error:
            self.errors[""] = self.describe(error)
            raise
        return True

    def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
        """To make the tests that are not wanted would take longer than to run those that are."""
        return [] if self._names and name not in self._names else None

    def pytest_generate_tests(self, metafunc: Any) -> Iterator[None]:
        yield
        drop_other_parameters(metafunc, self._wanted)

    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        with only_methods(collector, self._names):
            made: Any = yield
        with suppress(Exception):
            report = made.get_result()
            if not report.passed:
                self.errors[collector.nodeid] = self.describe(report.call.excinfo.value)

    def collect(self, files: list[str], wanted: list[str]) -> dict[str, Any]:
        """Items by id. With nothing `wanted`, all. A doctest's prompt is no hidden test."""
        self._wanted = wanted
        self._names = {name for one in wanted for name in one.partition("[")[0].split("::")[1:]}
        try:
            with only_files(files):
                items = self.session.perform_collect(files)
        except Exception as error:
            self.errors.setdefault("", self.describe(error))
            items = []
        gc.freeze()
        gc.enable()
        return {item.nodeid: item for item in items if type(item).__name__ != "DoctestItem"}

    def watch_tests(self, items: list[Any], tree: str) -> None:
        """Has the guard watch the modules of those tests, and the libraries that they name."""
        for module in {getattr(item, "module", None) for item in items} - {None}:
            self._guard.watch("a file of tests", vars(module))
            self._guard.watch_libraries(vars(module), tree)

    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        yield  # `unittest` tests get their exception only now
        self._raised = self.describe(call.excinfo.value) if call.excinfo else {}

    def pytest_runtest_logreport(self, report: Any) -> None:
        """The first phase or subtest that does not pass decides."""
        if self._outcome["outcome"] not in ("not_run", "passed"):
            return
        if report.skipped or hasattr(report, "wasxfail"):
            self._outcome = {"outcome": "failed", "message": "it is skipped, or expected to fail"}
        elif report.failed:
            is_check = self._raised.get("exception", "Failed") in ("AssertionError", "Failed")
            self._outcome = {**self._raised, "outcome": "failed" if is_check else "error"}
        elif report.when == "call":
            self._outcome = {"outcome": "passed"}
        self._outcome["is_skipped"] = report.skipped or hasattr(report, "wasxfail")

    def run(self, items: list[Any], excused: Excused = None) -> Iterator[TestEnded]:
        """The outcome of each, as it ends."""
        for item, following in zip(items, [*items[1:], None]):
            self._outcome, started = {"outcome": "not_run"}, perf_counter()
            self._guard.begin(item.nodeid, excused)
            self._forks.has_seen_a_race = False
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if self._forks.has_seen_a_race:
                self._outcome["races"] = True
            if not isinstance(self._guard, Idle):
                self._outcome["signs"] = self._guard.signs_of(self)
            yield TestEnded(item.nodeid, {**self._outcome, "seconds": perf_counter() - started})
