"""The harness for a class in one module, with `unittest` classes. An id is `Class.method`."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from classmill.environments.environment import Environments
from classmill.harness.base import Edit
from classmill.harness.inside.guards import TEST_FILE
from classmill.harness.inside.testing import MODULE
from classmill.harness.outcomes import Execution, GroupRun, Reach, group_run, not_run
from classmill.harness.tracebacks import Source, with_tracebacks
from classmill.problems.code import (
    Import,
    import_lines,
    nodes_in,
    split_at_class,
    tree_of,
)
from classmill.problems.names import free_names, supplied
from classmill.problems.needs import needed_modules
from classmill.problems.problem import Problem
from classmill.sandbox.pool import Sandboxes
from classmill.sandbox.session import Ended, Launch

_SPARE_SECONDS = 10


class Program(NamedTuple):
    code: str
    answer_lines: int | None  # where the tests follow them
    preamble: str = ""  # run first, in the same names
    postamble: str = ""  # run after the code, in the same names
    test: str | None = None  # if it is apart from the code, and guarded
    test_preamble: str = ""
    defined: tuple[str, ...] = ()  # by the reference; only these may hide a builtin from the tests
    shares_globals: bool = False
    load_for_each_class: bool = False


class Standalone:
    def __init__(
        self, problem: Problem, environments: Environments, sandboxes: Sandboxes, protocol: str
    ) -> None:
        self._problem, self._sandboxes, self._protocol = problem, sandboxes, protocol
        self.environment = environments.shared
        self.groups = {n: n.strip() if protocol == "strict" else n for n in problem.test_classes}
        self._after = problem.anatomy.context_after or ""
        self._test = problem.test.removeprefix(self._after)

    @cached_property
    def _preload(self) -> tuple[str, ...]:
        return needed_modules(self._problem)

    @cached_property
    def _shares(self) -> bool:
        return _shares_globals(self._problem.solution_code, self._test)

    def sandbox_key(self, seed: int) -> Launch:
        return self.environment.launch("harness.inside.testing", self._preload, seed)

    def setup_fault(self, seed: int) -> str | None:
        missing = self._sandboxes.greeting(self.sandbox_key(seed))["missing"]
        return "; ".join(dict.fromkeys(missing.values())) or None

    @cached_property
    def _guarded(self) -> Program:
        """Tests may count on the reference's imports, which an answer need not make."""
        supplied, reference = "\n".join(self._problem.import_statement), self._problem.solution_code
        imports = "\n".join([*import_lines(supplied), *import_lines(reference)])
        body = tree.body if (tree := tree_of(reference)) else []
        defined = tuple(node.name for node in body if hasattr(node, "name"))
        return Program("", None, supplied, self._after, self._test, imports, defined, self._shares)

    def _program(self, code: str) -> Program:
        if self._protocol == "strict":
            return self._guarded._replace(code=code)
        if self._protocol == "classeval":
            code = "\n".join([*self._problem.import_statement, code])
        whole = Program(f"{code}\n{self._problem.test}", code.count("\n") + 1)
        return whole._replace(load_for_each_class=self._protocol == "classeval-pro")

    def run(self, code: str, limits: Mapping[str, float], seed: int, shuffles: bool) -> Execution:
        job: dict[str, Any] = self._program(code)._asdict() | {"is_shuffled": shuffles}
        runs: list[GroupRun] = []
        while names := list(limits)[len(runs) :]:
            job |= {"test_classes": names, "seconds": [limits[name] for name in names]}
            runs += _runs_of(self._sandboxes.run(self.sandbox_key(seed), job), names)

        def source_of(file: str) -> Source | None:
            if file == TEST_FILE:
                return "the tests", job["test"] or ""
            return ("the answer", job["code"]) if file.endswith(f"/{MODULE}.py") else None

        return with_tracebacks(dict(zip(limits, runs, strict=True)), source_of)

    def portable_job(self, limits: Mapping[str, float]) -> tuple[str, dict[str, Any]]:
        job = {"is_shuffled": False, "test_classes": list(limits), "seconds": list(limits.values())}
        return "harness.inside.testing", self._guarded._asdict() | job

    def _measure(
        self, job: dict[str, Any], items: Sequence[Any], seconds: float
    ) -> list[dict[str, Any] | None]:
        before, code, after = split_at_class(self._problem.solution_code, self._problem.class_name)
        job = {"before": before, "code": code, "after": after, "test": self._test} | job
        job["shares_globals"] = self._shares
        launch = self.environment.launch("harness.inside.measuring")
        return self._sandboxes.run_each(launch, job, items, seconds + _SPARE_SECONDS)

    def trace(
        self, marked_class: str, tests: Sequence[str], seconds: float, forbids_harm: bool
    ) -> dict[str, Reach]:
        job = {"code": marked_class, "test_seconds": seconds, "forbids_harm": forbids_harm}
        found = dict.fromkeys(tests, Reach())
        for name, event in zip(tests, self._measure(job, tests, 10 * seconds), strict=True):
            if event:
                event["marks"] = frozenset(event["marks"])
                found[name] = Reach(**{k: v for k, v in event.items() if k in Reach._fields})
        return found

    def catch(
        self,
        edits: Mapping[Edit, Sequence[str]],
        seconds: Mapping[str, float],
        wanted: Collection[str],
        forbids_harm: bool,
    ) -> dict[Edit, str | None]:
        job = {"test_seconds": seconds, "wanted": list(wanted), "forbids_harm": forbids_harm}
        items = [(*edit, tests) for edit, tests in edits.items()]
        events = self._measure(job, items, 60 * max(seconds.values(), default=0))
        # One that brings its process down may well be caught, but that is not shown.
        return {
            edit: event["killer"] if event else None
            for edit, event in zip(edits, events, strict=True)
            if event is None or event["is_valid"]
        }


def _shares_globals(reference: str, tests: str) -> bool:
    """Whether one side binds a global that the other reads, so that a copy would not do."""
    if re.search(r"(?m)^\s*global |globals\(\)|__name__ *(?:\}|\+|\])", tests):
        return True
    ours, theirs = tree_of(reference), tree_of(tests)
    if ours is None or theirs is None:
        return False
    declared = {name for node in nodes_in(ours, ast.Global) for name in node.names}
    own = (node for node in theirs.body if not isinstance(node, Import | ast.If | ast.Expr))
    bound = {name for node in own for name in supplied(node, "")}
    return bool(declared & free_names(theirs) or bound & free_names(ours))


def _runs_of(ended: Ended, names: list[str]) -> list[GroupRun]:
    ending = "exit" if ended.ending == "done" else ended.ending  # of a class that is not done
    runs: list[GroupRun] = []
    load_error, name = None, ""
    for event in ended.events:
        if "tests" in event and len(runs) < len(names):
            name = names[len(runs)]
            runs.append(group_run("missing" if event["tests"] is None else ending))
            runs[-1]["listed"] = [f"{name}.{test}" for test in event["tests"] or ()]
        elif "load_error" in event:
            load_error = event["load_error"]
        elif runs and "is_done" in event:
            runs[-1] |= {"ending": "done", "error": {}}
        elif runs and "test" in event:
            test_id, outcomes = f"{name}.{event.pop('test')}", runs[-1]["outcomes"]
            if test_id in outcomes:  # each of a class's clean-ups fails as `tearDownClass`
                event["parts"] = outcomes[test_id].get("parts", []) + event.get("parts", [])
            outcomes[test_id] = event  # type: ignore[assignment]
    for run, seconds in zip(runs, ended.seconds, strict=False):
        run["seconds"] = seconds
    for run in runs:
        run["outcomes"] = dict.fromkeys(run["listed"], not_run(run)) | run["outcomes"]
    if not runs or runs[-1]["ending"] in ("done", "missing"):
        # Then it is loading that failed, and that would fail again.
        rest = group_run("load_error" if load_error else ending, load_error)
        runs += [rest] * (len(names) - len(runs))
    return runs
