"""The harness for a class in one module, with `unittest` classes. An id is `Class.method`."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from classmill.environments.environment import Environments
from classmill.harness.base import UNTRIED, Edit, Reach
from classmill.harness.inside.guarding import TEST_FILE
from classmill.harness.inside.jobs import (
    CatchInModule,
    Caught,
    Files,
    Module,
    RunInModule,
    RunTests,
    Traced,
    TraceInModule,
)
from classmill.harness.inside.outcomes import Execution
from classmill.harness.inside.running import execute
from classmill.harness.inside.testing import MODULE
from classmill.harness.tracebacks import Source, with_tracebacks
from classmill.problems.code import (
    Import,
    as_file,
    import_lines,
    nodes_in,
    split_at_class,
    statements_of,
    tree_of,
)
from classmill.problems.names import free_names, supplied
from classmill.problems.needs import needed_modules
from classmill.problems.problem import MODULE_FILE, Problem
from classmill.sandbox.pool import Sandboxes
from classmill.sandbox.session import Launch

_MEASURING, _SPARE_SECONDS = "harness.inside.measuring", 10


class ModuleHarness:
    suite = None

    def __init__(
        self, problem: Problem, environments: Environments, sandboxes: Sandboxes, protocol: str
    ) -> None:
        self._problem, self.sandboxes, self._protocol = problem, sandboxes, protocol
        self.environment, self._home = environments.shared, problem.module
        self.tree: Mapping[str, bytes] = {}
        self.groups = {n: n.strip() if protocol == "strict" else n for n in self._home.test_classes}
        self._after = problem.anatomy.context_after or ""
        self._test = self._home.test.removeprefix(self._after)

    @cached_property
    def _preload(self) -> tuple[str, ...]:
        return needed_modules(self._problem)

    def launch(self, seed: int) -> Launch:
        return self.environment.launch("harness.inside.testing", self._preload, seed)

    sandbox_key = launch

    def setup_fault(self, seed: int) -> str | None:
        missing = self.sandboxes.greeting(self.launch(seed)).missing
        return "; ".join(dict.fromkeys(missing.values())) or None

    @cached_property
    def _guarded(self) -> RunInModule:
        """Tests may count on the reference's imports, which an answer need not make."""
        supplied, reference = "\n".join(self._home.import_statement), self._problem.solution_code
        return RunInModule(
            files={},
            cut_paths=[MODULE_FILE],
            groups=[],
            is_reordered=False,
            stops_early=False,
            stops_at_a_timeout=False,
            test=self._test,
            preamble=supplied,
            postamble=self._after,
            test_preamble="\n".join([*import_lines(supplied), *import_lines(reference)]),
            defined=[node.name for node in statements_of(reference) if hasattr(node, "name")],
            shares_globals=_shares_globals(reference, self._test),
        )

    def job(self, files: Files, reorders: bool = False) -> RunInModule:
        if self._protocol == "strict":
            return replace(self._guarded, files=files, is_reordered=reorders)
        supplied = self._home.import_statement if self._protocol == "classeval" else []
        code = "\n".join([*supplied, (files[MODULE_FILE] or b"").decode(errors="replace")])
        files = {**files, MODULE_FILE: as_file(f"{code}\n{self._home.test}")}
        lines = code.count("\n") + 1
        job = RunInModule(files, [MODULE_FILE], [], reorders, False, False, answer_lines=lines)
        return replace(job, loads_for_each_class=self._protocol == "classeval-pro")

    def run(self, job: RunTests, limits: Mapping[str, float], seed: int) -> Execution:
        def source_of(file: str) -> Source | None:
            if file == TEST_FILE:
                return "the tests", self._test if self._protocol == "strict" else ""
            code = (job.files[MODULE_FILE] or b"").decode(errors="replace")
            return ("the answer", code) if file.endswith(f"/{MODULE}.py") else None

        send = partial(self.sandboxes.run, self.launch(seed))
        return with_tracebacks(execute(send, job, limits), source_of)

    def _module(self, forbids_harm: bool) -> Module:
        parts = split_at_class(self._problem.solution_code, self._problem.class_name)
        return Module(*parts, self._test, self._guarded.shares_globals, forbids_harm)

    def trace(
        self,
        parts: Sequence[str],
        tests: Sequence[str],
        seconds: float,
        forbids_harm: bool,
        _is_each_alone: bool = True,
    ) -> dict[str, Reach]:
        module = replace(self._module(forbids_harm), code="".join(parts))
        job_for, limit = partial(TraceInModule, module, seconds), 10 * seconds + _SPARE_SECONDS
        launch = self.environment.launch(_MEASURING)
        events = self.sandboxes.run_each(launch, job_for, list(tests), Traced, limit)
        return dict(zip(tests, map(Reach.of, events), strict=True))

    def catch(
        self,
        edits: Mapping[Edit, Sequence[str]],
        seconds: Mapping[str, float],
        wanted: Collection[str],
        forbids_harm: bool,
        /,
        tries_all: bool,  # noqa: ARG002 (it always does)
    ) -> dict[Edit, str | None]:
        job_for = partial(CatchInModule, self._module(forbids_harm), dict(seconds), list(wanted))
        items = [(*edit, list(tests)) for edit, tests in edits.items()]
        limit = 60 * max(seconds.values(), default=0) + _SPARE_SECONDS
        launch = self.environment.launch(_MEASURING)
        events = self.sandboxes.run_each(launch, job_for, items, Caught, limit)
        return {
            edit: event.killer if event else UNTRIED
            for edit, event in zip(edits, events, strict=True)
            if event is None or event.is_valid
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
