"""The harness for a class in its project, with the project's own tests. An id is pytest's."""

import base64
import random
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from classmill.core.errors import UsageError
from classmill.environments.environment import Environments
from classmill.environments.needs import test_files_in
from classmill.extract.syntax.validity import compiles
from classmill.harness.base import Edit
from classmill.harness.inside.suite import BOARD, FIRST_MARK, IMPORTED
from classmill.harness.outcomes import Execution, GroupRun, Outcome, Reach, group_run, not_run
from classmill.harness.placing import ProjectFile
from classmill.harness.switches import MOST_EDITS, with_switches
from classmill.harness.tracebacks import Source, with_tracebacks
from classmill.problems.code import find_class, tree_of
from classmill.problems.problem import Problem
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.sandbox.session import Ended, Launch

if TYPE_CHECKING:
    from classmill.environments.project import ProjectEnvironment

# These stand in the class's file, so that they also work in a process that a test starts.
# A process maps the board once, as hundreds of classes would use up its file descriptors.
_BOARD = f"""if '__board__' not in vars(__import__('sys')):
    __import__('sys').__board__ = __import__('mmap').mmap(__import__('os').open({BOARD!r}, 2), 0)
__board__ = __import__('sys').__board__"""
MARKING = f"""{_BOARD}
def __mark__(number, condition=None, board=__board__):
    holds = True if condition is None or condition[0] else False
    board[number + {FIRST_MARK} + (0 if holds else 1)] = 1
    return holds"""
_NOTING = f"__import__('posix').close(__import__('posix').open({IMPORTED!r}, 64))"
_NOT_IMPORTED = Outcome(outcome="error", message="the tests did not import the answer")
_MISSING = Outcome(outcome="not_run", message="there is no such test")
_MOST_MARKS = 20_000
_START_SECONDS, _WARM_SECONDS = 30, 30


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def marks_in(packed: str) -> bytes:
    return zlib.decompress(base64.b64decode(packed))


def numbers_of(marks: bytes) -> frozenset[int]:
    return frozenset(found.start() for found in re.finditer(b"\1", marks))


def job_for(action: str, files: Mapping[str, bytes], test_files: Iterable[str]) -> dict[str, Any]:
    """The `files` are written into the tree. The first holds the class."""
    encoded = {path: base64.b64encode(data).decode() for path, data in files.items()}
    return {"action": action, "files": encoded, "test_files": list(dict.fromkeys(test_files))}


def prepare(environment: "ProjectEnvironment", sandboxes: Sandboxes) -> str | None:
    """Why it cannot be had. Its tests are collected once, as compiling them is most of a run."""

    def warm_up(launch: Launch) -> None:
        root = environment.blueprint.root
        files = [path.removeprefix(root) for path in test_files_in(environment.tree, root)]
        limits = {"budget": _WARM_SECONDS, "test_seconds": 5, "seconds": [4 * _WARM_SECONDS]}
        with closing(SandboxPool(1)) as pool:  # nothing may keep the right to write there
            Sandboxes(pool).run(launch, job_for("warm", {}, files) | limits | {"modules": []})

    return environment.prepare(sandboxes, warm_up)


class InProject:
    """A group is a file of tests."""

    def __init__(
        self, problem: Problem, environments: Environments, sandboxes: Sandboxes, protocol: str
    ) -> None:
        if protocol != "strict":
            raise UsageError(
                f"--protocol {protocol} is for problems in one module, and {problem.task_id} "
                "runs in its project. Use strict."
            )
        assert problem.project is not None
        self._problem, self._site, self._sandboxes = problem, problem.project, sandboxes
        self._path = str(problem.provenance.file_path)
        self.environment = environments.projects.get(self._site.environment_id)
        self.groups = {name: name for name in map(file_of, self._site.test_ids)}

    def sandbox_key(self, seed: int) -> object:
        return self._site.environment_id, self._path, *self._site.copies, *self._site.preload, seed

    def _launch(self, seed: int = 0) -> Launch:
        hidden = [f"tree/{self._path}", *self._site.copies]
        return self.environment.launch(hidden, tuple(self._site.preload), seed)

    def setup_fault(self, _seed: int) -> str | None:
        return prepare(self.environment, self._sandboxes)

    @cached_property
    def _file(self) -> ProjectFile:
        return ProjectFile(self.environment.tree[self._path])

    def _ended(self, data: bytes, groups: Mapping[str, list[str]], seed: int, **own: Any) -> Ended:
        job = job_for("run", {self._path: data}, groups) | {"groups": list(groups.values())}
        return self._sandboxes.run(self._launch(seed), job | own)

    def _tests_of(self, names: Iterable[str]) -> dict[str, list[str]]:
        return {name: [t for t in self._site.test_ids if file_of(t) == name] for name in names}

    def run(self, code: str, limits: Mapping[str, float], seed: int, shuffles: bool) -> Execution:
        tests = self._tests_of(limits)
        for own in tests.values() if shuffles else ():
            random.Random(seed).shuffle(own)
        runs = (
            []
            if (error := self._fault_in(code)) is None
            else [group_run("load_error", error) for _ in tests]
        )
        data = b"" if runs else self._file.with_answer(self._site.line, code, _NOTING)
        while names := list(limits)[len(runs) :]:
            left, seconds = {name: tests[name] for name in names}, [limits[name] for name in names]
            runs += _runs_of(self._ended(data, left, seed, seconds=seconds), names)
        for run, own in zip(runs, tests.values(), strict=True):
            run["listed"] = own
            is_whole = run["ending"] == "done"
            run["outcomes"] = (
                dict.fromkeys(own, _MISSING if is_whole else not_run(run)) | run["outcomes"]
            )
        return with_tracebacks(dict(zip(limits, runs, strict=True)), partial(self._source, data))

    def _source(self, with_answer: bytes, file: str) -> Source | None:
        path = file.removeprefix(f"{self.environment.place}/")
        data = with_answer if path == self._path else self.environment.tree.get(path)
        return None if data is None else (path, data.decode(errors="replace"))

    def portable_job(self, limits: Mapping[str, float]) -> tuple[str, dict[str, Any]]:
        tests = self._tests_of(limits)
        job = {"groups": list(tests.values()), "seconds": list(limits.values())}
        return "harness.inside.suite", job_for("run", {}, tests) | job

    def _fault_in(self, code: str) -> Outcome | None:
        if tree_of(code) is None or not compiles(code):
            return Outcome(exception="SyntaxError", message="it is not valid Python")
        if find_class(code, name := self._problem.class_name) is None:
            return Outcome(exception="NameError", message=f"there is no class {name}")
        return None

    def modules_used(self) -> list[str]:
        """From outside the project. A server that holds them saves each answer their import."""
        data, tests = self.environment.tree[self._path], self._tests_of(self.groups)
        ended = self._ended(data, tests, 0, seconds=[60] * len(tests), lists_modules=True)
        return next((event["modules"] for event in ended.events if "modules" in event), [])

    def _measure(
        self, action: str, code: str, tests: Iterable[str], items: Sequence[Any], **own: Any
    ) -> list[dict[str, Any] | None]:
        data, limit = self._file.with_code({self._site.line: code}), own.pop("limit")
        job = job_for(action, {self._path: data}, map(file_of, tests)) | own
        found = self._sandboxes.run_each(self._launch(), job, items, limit + _START_SECONDS)
        return [None if one is None or "load_error" in one else one for one in found]

    def trace(
        self, marked_class: str, tests: Sequence[str], seconds: float, _forbids_harm: bool, /
    ) -> dict[str, Reach]:
        code, own = f"{MARKING}\n{marked_class}", {"test_seconds": seconds, "marks": _MOST_MARKS}
        events = self._measure("trace", code, tests, tests, limit=5 * seconds, **own)
        found = dict.fromkeys(tests, Reach())
        for test, event in zip(tests, events, strict=True):
            if event:
                marks, early = (
                    numbers_of(marks_in(event[name])) for name in ("marks", "at_import")
                )
                found[test] = Reach(event["passed"], marks, event["seconds"], at_import=early)
        return found

    def catch(
        self,
        edits: Mapping[Edit, Sequence[str]],
        seconds: Mapping[str, float],
        wanted: Collection[str],
        _forbids_harm: bool,
        /,
    ) -> dict[Edit, str | None]:
        first, rest = list(edits)[:MOST_EDITS], {e: edits[e] for e in list(edits)[MOST_EDITS:]}
        code, numbers = with_switches(self._problem.solution_code, first)
        items = [(number, edits[edit]) for edit, number in numbers.items()]
        own = {"test_seconds": seconds, "wanted": list(wanted), "limit": 30 * sum(seconds.values())}
        events = self._measure("catch", f"{_BOARD}\n{code}", seconds, items, **own)
        found = {e: one["killer"] if one else None for e, one in zip(numbers, events, strict=True)}
        return found | (self.catch(rest, seconds, wanted, _forbids_harm) if rest else {})


def _runs_of(ended: Ended, names: list[str]) -> list[GroupRun]:
    ending = "exit" if ended.ending == "done" else ended.ending  # of a file that is not done
    runs: list[GroupRun] = []
    start_error = None
    for event in ended.events:
        if "errors" in event and len(runs) < len(names):
            name = names[len(runs)]
            own = (
                error
                for node, error in event["errors"].items()
                if name.startswith(file_of(node).lstrip("."))
            )
            runs.append(
                group_run("load_error", error) if (error := next(own, None)) else group_run(ending)
            )
        elif "load_error" in event:
            start_error = event["load_error"]
        elif runs and "is_done" in event and runs[-1]["ending"] == ending:
            runs[-1] |= {"ending": "done", "error": {}}
        elif runs and "test" in event:
            is_anothers = event["outcome"] == "passed" and not event["is_imported"]
            runs[-1]["outcomes"][event["test"]] = _NOT_IMPORTED if is_anothers else event  # type: ignore[assignment]
    for run, seconds in zip(runs, ended.seconds, strict=False):
        run["seconds"] = seconds
    # Where pytest did not come to the first file, it would not the next time.
    return runs or [group_run("load_error" if start_error else ending, start_error) for _ in names]
