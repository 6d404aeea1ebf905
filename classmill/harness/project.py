"""The harness for a cut in its project, with the project's own tests. An id is pytest's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from classmill.environments.environment import Environments
from classmill.harness.base import TRIED_FIRST, UNTRIED, Edit, Reach
from classmill.harness.inside.jobs import (
    CatchInProject,
    Caught,
    Files,
    RunInProject,
    RunTests,
    Traced,
    TraceInProject,
    file_of,
)
from classmill.harness.inside.outcomes import Execution, group_run
from classmill.harness.inside.running import execute
from classmill.harness.suite import MARKING, OPENING_THE_BOARD, Suite
from classmill.harness.switches import MOST_EDITS, with_switches
from classmill.harness.tracebacks import Source, with_tracebacks
from classmill.problems.copies import copies_of
from classmill.problems.cutting import filled
from classmill.problems.problem import InProject
from classmill.sandbox.pool import Sandboxes
from classmill.sandbox.session import Launch
from classmill.sources.trees import ProjectTree

_MOST_MARKS = 20_000
_MANY = 40
_START_SECONDS = 30


class ProjectHarness:
    """A group is a file of tests."""

    def __init__(self, home: InProject, environments: Environments, sandboxes: Sandboxes) -> None:
        self._home, self.sandboxes = home, sandboxes
        self.environment = environments.projects.get(home.environment_id)
        self.suite = Suite(self.environment, sandboxes)
        self.groups = {name: name for name in map(file_of, home.tests)}

    @cached_property
    def _hidden(self) -> list[str]:
        """Every job replaces the cut's files, so their originals matter only to a cheat."""
        own = [f"tree/{path}" for path in self._home.paths if self.sandboxes.runs_answers]
        return [*own, *copies_of(self._home, self.tree)]

    @property
    def tree(self) -> ProjectTree:
        return self.environment.tree

    def sandbox_key(self, seed: int) -> object:
        return self._home.environment_id, *self._home.paths, *self._home.preload, seed

    def launch(self, seed: int = 0) -> Launch:
        return self.environment.launch(self._hidden, tuple(self._home.preload), seed)

    def setup_fault(self, _seed: int) -> str | None:
        return self.suite.prepare()

    def job(self, files: Files, reorders: bool = False) -> RunInProject:
        tests = {name: [t for t in self._home.tests if file_of(t) == name] for name in self.groups}
        return RunInProject(files, self._home.paths, list(tests), reorders, False, False, tests)

    def run(self, job: RunTests, limits: Mapping[str, float], seed: int) -> Execution:
        def source_of(file: str) -> Source | None:
            path = file.removeprefix(f"{self.environment.place}/")
            data = job.files.get(path) or self.tree.get(path)
            return None if data is None else (path, data.decode(errors="replace"))

        send = partial(self.sandboxes.run, self.launch(seed))
        if job.stops_early and isinstance(job, RunInProject) and len(self._home.tests) > _MANY:
            # To collect them all would take longer than to find most wrong answers out.
            count = max(TRIED_FIRST, len(self._home.tests) // TRIED_FIRST)
            first = {name: tests[:count] for name, tests in job.tests.items()}
            name = next(iter(limits))
            run = execute(send, replace(job, tests=first, may_plant=False), {name: limits[name]})[
                name
            ]
            if any(one["outcome"] != "passed" for one in run["outcomes"].values()):
                return {other: group_run("exit") for other in limits} | {name: run}
        return with_tracebacks(execute(send, job, limits), source_of)

    def trace(
        self,
        parts: Sequence[str],
        tests: Sequence[str],
        seconds: float,
        _forbids_harm: bool,
        is_each_alone: bool = True,
        /,
    ) -> dict[str, Reach]:
        files = filled(self.tree, self._home.cut.holes, parts, MARKING)
        job_for = partial(TraceInProject, files, _MOST_MARKS, seconds, is_each_alone)
        limit = 5 * seconds + _START_SECONDS
        events = self.sandboxes.run_each(self.launch(), job_for, list(tests), Traced, limit)
        return dict(zip(tests, map(Reach.of, events), strict=True))

    def catch(
        self,
        edits: Mapping[Edit, Sequence[str]],
        seconds: Mapping[str, float],
        wanted: Collection[str],
        _forbids_harm: bool,
        /,
        tries_all: bool,
    ) -> dict[Edit, str | None]:
        cut, found = self._home.cut, dict[Edit, str | None]()
        limit = 30 * sum(seconds.values()) + _START_SECONDS
        for start in range(0, len(edits), MOST_EDITS):
            code, numbers = with_switches(cut.code, list(edits)[start : start + MOST_EDITS])
            files = filled(self.tree, cut.holes, cut.split(code), OPENING_THE_BOARD)
            job_for = partial(CatchInProject, files, dict(seconds), list(wanted), tries_all)
            items = [(number, list(edits[edit])) for edit, number in numbers.items()]
            events = self.sandboxes.run_each(self.launch(), job_for, items, Caught, limit)
            for edit, event in zip(numbers, events, strict=True):
                found[edit] = event.killer if event else UNTRIED
        return found
