"""What an agent or a person is given: the project with the class emptied, and the task."""

import json
import re
import shlex
import stat
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from classmill.adapters.grading import Grading
from classmill.adapters.visible import with_only
from classmill.core.errors import UnreadableFileError
from classmill.core.markdown import as_code, fenced
from classmill.core.settings import Settings
from classmill.environments.needs import test_files_in
from classmill.environments.project import ProjectEnvironment
from classmill.extract.syntax.decode import decode
from classmill.extract.syntax.unparse import unparse
from classmill.harness.edited import STANDALONE_FILE, emptied_file, path_of
from classmill.llm.prompting import Prompts
from classmill.mining.projects.survey import free_tests
from classmill.problems.code import Function, import_lines
from classmill.problems.outline import outline_of
from classmill.problems.problem import Problem
from classmill.sources.snapshot import TreeFile
from classmill.store.files import write_atomically
from classmill.store.journal import digest
from classmill.store.results import Row

TASK_FILE, TEST_SCRIPT = "TASK.md", "run_tests.sh"
_EXAMPLES = "test_examples.py"
_PYTEST = """\
cd {root} || exit
[ $# -gt 0 ] || set -- {listed}
[ $# -gt 0 ] || {{ echo "No test is visible."; exit; }}
exec python -B -m pytest -q -p no:cacheprovider -o addopts= --rootdir=. "$@"\
"""
_IMPORTED = re.compile(r"(?m)^\s*from \S+ import (\([^)]*\)|.*)")


class Workspace(NamedTuple):
    problem: Problem
    files: dict[str, TreeFile]
    task: str
    environment: ProjectEnvironment | None


def plain_file(path: str, data: bytes | str, mode: int = 0o644) -> dict[str, TreeFile]:
    own = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return {path: TreeFile(path, stat.S_IFREG | mode, own)}


def task_of(problem: Problem) -> str:
    outline = outline_of(problem, "all")
    prose = [fenced(outline.text, "markdown")] if outline.code is None else []
    values = {"class_name": problem.class_name, "path": as_code(path_of(problem))}
    return Prompts().fill("agent", **values, notes="\n\n".join([*prose, *outline.notes]))


def emptied_project(problem: Problem, environment: ProjectEnvironment) -> dict[str, TreeFile]:
    """With all its tests. Another copy of the class is an empty file, as it is for any answer."""
    assert problem.project is not None
    files, path = environment.tree.files(), path_of(problem)
    for copy in (one.removeprefix("tree/") for one in problem.project.copies):
        files |= plain_file(copy, b"") if copy in files else {}
    return files | {path: files[path]._replace(data=emptied_file(problem, environment.tree))}


class Workspaces:
    """Safe from any thread. One run of a project's suite serves all its `problems`."""

    def __init__(self, grading: Grading, settings: Settings, problems: Sequence[Problem]) -> None:
        self._grading, self._settings, self._problems = grading, settings, problems
        self._lock, self._surveying = threading.Lock(), dict[str, threading.Lock]()

    def of(self, problem: Problem) -> Workspace:
        environment = None
        if problem.project:
            self._grading.trial(problem.task_id)  # which makes its environment
            environment = self._grading.environments.projects.get(problem.project.environment_id)
            files, command = self._of_project(problem, environment)
        else:
            files, command = _standalone(problem)
        task = task_of(problem)
        script = f'#!/bin/sh\ncd "$(dirname "$0")" || exit\n{command}\n'
        files |= plain_file(TASK_FILE, f"{task}\n") | plain_file(TEST_SCRIPT, script, 0o755)
        return Workspace(problem, files, task, environment)

    def _free_tests(self, problem: Problem, environment: ProjectEnvironment) -> dict[str, bool]:
        own = environment.blueprint.environment_id
        rows = [_row_of(p) for p in self._problems if p.project and p.project.environment_id == own]
        seconds = self._settings.suite_seconds
        with self._lock:
            surveying = self._surveying.setdefault(own, threading.Lock())
        with surveying:
            paths = {
                r["class_id"]: environment.folder / f"free-{digest([r, seconds])}.json"
                for r in rows
            }
            if not (path := paths[problem.task_id]).exists():
                for task_id, found in free_tests(
                    environment, rows, seconds, self._grading.sandboxes
                ).items():
                    write_atomically(paths[task_id], json.dumps(found).encode())
        return dict(json.loads(path.read_bytes()))

    def _of_project(
        self, problem: Problem, environment: ProjectEnvironment
    ) -> tuple[dict[str, TreeFile], str]:
        assert problem.project is not None
        tree, root = environment.tree, environment.blueprint.root
        files, examples = emptied_project(problem, environment), problem.notes.examples or ()
        verdicts = self._free_tests(problem, environment) | dict.fromkeys(
            problem.project.test_ids, False
        )
        choice = _Choice(problem.class_name, verdicts, examples)
        deciding = (root + test.partition("::")[0] for test in problem.project.test_ids)
        texts = {}
        for path in {*test_files_in(tree, ""), *deciding} - {path_of(problem)}:
            texts[path] = ""
            with suppress(UnreadableFileError):
                texts[path] = decode(files[path].data)
        wanted = {
            w
            for text in texts.values()
            for one in _IMPORTED.findall(text)
            for w in re.findall(r"\w+", one)
        }
        running = []
        for path, text in sorted(texts.items()):
            shown, count = with_only(
                text,
                partial(choice.stays, path.removeprefix(root)),
                wanted,
                {_parts_of(test)[2] for test in verdicts},
            )
            if shown != text:
                files |= plain_file(
                    path, re.sub(r"\A((?:.*\n)?#.*coding[:=] *)[\w.-]+", r"\1utf-8", shown)
                )
            running += [path.removeprefix(root)] if count else []
        first = {test.partition("::")[0] for test in examples}
        listed = shlex.join(sorted(running, key=lambda path: path not in first))
        return files, _PYTEST.format(root=shlex.quote(root or "."), listed=listed)


class _Choice:
    """The examples stay, and so does a test that has passed each time without the class."""

    def __init__(self, class_name: str, verdicts: dict[str, bool], examples: Sequence[str]) -> None:
        self._name = re.compile(rf"\b{re.escape(class_name)}\b")
        self._examples = {_parts_of(test) for test in examples}
        self._verdicts: dict[tuple[str, ...], set[bool]] = defaultdict(set)
        for test, is_free in verdicts.items():
            for key in (_parts_of(test), _parts_of(test)[2:]):
                self._verdicts[key].add(is_free)

    def stays(self, path: str, holder: str, test: Function) -> bool:
        # One that has not run under this name may be a base class's, and have run under another.
        if (key := (path, holder, test.name)) not in self._verdicts:
            if any(
                (path, test.name) == (one[0], one[2]) and one[1] != holder for one in self._examples
            ):
                return True
            return bool(holder) and self._is_free((test.name,), test)
        return key in self._examples or self._is_free(key, test)

    def _is_free(self, key: tuple[str, ...], test: Function) -> bool:
        return self._verdicts.get(key) == {True} and not self._name.search(unparse(test))


def _parts_of(test_id: str) -> tuple[str, ...]:
    """Its file, its class and its function."""
    path, *names = test_id.partition("[")[0].split("::")
    return path, *["", "", *names][-2:]


def _row_of(problem: Problem) -> Row:
    assert problem.project is not None
    return {
        "class_id": problem.task_id,
        "name": problem.class_name,
        "class_name": problem.provenance.source_class or "",
        "file_path": path_of(problem),
        "start_line": problem.project.line,
        "human_written_code": problem.solution_code.removesuffix("\n"),
    }


def _standalone(problem: Problem) -> tuple[dict[str, TreeFile], str]:
    files, examples = (
        plain_file(STANDALONE_FILE, emptied_file(problem, {})),
        problem.notes.examples or (),
    )
    shown, count = with_only(
        problem.test, lambda holder, test: f"{holder}.{test.name}" in examples, ()
    )
    if not count:
        return files, f"python -B {STANDALONE_FILE} && echo 'It loads. No test is visible.'"
    # As in an evaluation, the tests see all the answer's names, and may count on these imports.
    words = set(re.findall(r"\w+", shown))
    imports = import_lines(
        "\n".join([*problem.import_statement, *import_lines(problem.solution_code)])
    )
    needed = [
        line for line in imports if words & set(re.findall(r"\w+", line.rpartition("import")[2]))
    ]
    taking = "globals().update((k, v) for k, v in vars(solution).items() if not k.startswith('__'))"
    text = "\n".join([*dict.fromkeys(needed), "import solution", "", taking, "", shown])
    return files | plain_file(_EXAMPLES, text), f"exec python -B -m unittest {_EXAMPLES}"
