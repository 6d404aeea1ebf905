"""Grade a workspace in a container that has no classmill, as `eval` would, for Harbor."""

from __future__ import annotations

import ast
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from classmill.answers.inside.answer import changes_in, checksum, content_of, entries_in
from classmill.answers.inside.taking import Layout
from classmill.core.inside.tagging import Message, decode, encode
from classmill.harness.inside.jobs import RunTests
from classmill.harness.inside.outcomes import described
from classmill.harness.inside.running import execute
from classmill.sandbox.inside.messages import (
    Ended,
    Greeting,
    Reply,
    Request,
    Setup,
    opening,
    python_arguments,
)
from classmill.scoring.inside import judge
from classmill.scoring.inside.examiner import Exam, Examiner, OtherTests

APP, BUILT, PRISTINE = Path("/app"), Path("/built"), Path("/tmp/pristine")
_TESTS, _REWARDS, _NOBODY = Path("/tests"), Path("/logs/verifier"), 65534


class Task(Message):
    setup: Setup
    job: RunTests  # without an answer's files
    exam: Exam
    rule: str
    layout: Layout
    other_tests: list[OtherTests]
    given: dict[str, str]  # the checksum of each file that the agent was given


def _without_root() -> None:
    if os.getuid() == 0:
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)


class _Server:
    """The one that classmill runs in a sandbox. Here the container is the sandbox."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: subprocess.Popen[str] | None = None

    def _ask(self, text: str) -> Message | None:
        process = self._process
        with suppress(OSError, ValueError):
            if process and process.stdin and process.stdout:
                print(text, file=process.stdin, flush=True)
                return decode(process.stdout.readline())  # type: ignore[no-any-return]
        return None

    def run(self, job: Message, seconds: list[float]) -> Ended:
        if self._process is None:
            subprocess.run(["find", APP, "-mindepth", "1", "-delete"], check=True)
            with suppress(PermissionError):
                APP.chmod(0o777)
            self._process = subprocess.Popen(
                [sys.executable, *python_arguments()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._setup.environment,
                text=True,
                preexec_fn=_without_root,  # noqa: PLW1509 (there is no thread)
            )
            if not isinstance(said := self._ask(opening(self._setup)), Greeting):
                sys.exit(f"The tests' server did not start: {said}")
        reply = self._ask(encode(Request(job, seconds)))
        if not (isinstance(reply, Reply) and reply.is_clean):
            self.close()
        return reply.ended() if isinstance(reply, Reply) else Ended("crash", [], [0.0])

    def close(self) -> None:
        if self._process:
            self._process.kill()
        self._process = None
        if os.getuid() == 0:  # nothing that the answer has started may live to write a reward
            subprocess.run(["sh", "-c", "kill -9 -1"], preexec_fn=_without_root, check=False)


def _parsed(data: bytes) -> ast.Module | None:
    with suppress(SyntaxError, ValueError):
        return ast.parse(data)
    return None


def _lay_out_the_project() -> dict[str, bytes]:
    """Gives its own files. What its installation has added stands beside them."""
    if BUILT.is_dir():
        shutil.copytree(BUILT, PRISTINE, symlinks=True)
    with tarfile.open(_TESTS / "project.tar") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(PRISTINE)
        return {one.name: (PRISTINE / one.name).read_bytes() for one in archive if one.isfile()}


def main() -> None:
    """Where there is no verdict there is no reward, which Harbor takes for an error."""
    task: Task = decode((_TESTS / "task.json").read_text())
    start, server = _lay_out_the_project(), _Server(task.setup)
    built = {
        name: checksum(content_of(path)) for name, path in entries_in(PRISTINE) if name not in start
    }
    answer = changes_in(APP, {**built, **task.given})
    examiner = Examiner(
        task.exam,
        start,
        getattr(judge, task.rule),
        job=lambda files: replace(task.job, files=files),
        run=partial(execute, server.run),
        parse=_parsed,
        layout=lambda: task.layout,
        other_tests=lambda: task.other_tests,
    )
    try:
        graded = examiner.grade(answer)
    finally:
        server.close()
        # Harbor lets anyone write there, and reads a reward.json before our file.
        subprocess.run(["rm", "-rf", "--", *_REWARDS.glob("reward.*")], check=True)
    for path, why in graded.not_taken.items():
        print(f"Not taken: {path}: {why}")
    for test, outcome in judge.not_passed(graded.execution, task.exam.reference).items():
        print(f"{test}: {described(outcome)}")
    print(f"Verdict: {graded.verdict.status}. {graded.verdict.reason}")
    if graded.verdict.status != "none":
        _REWARDS.mkdir(parents=True, exist_ok=True)
        (_REWARDS / "reward.txt").write_text(f"{int(graded.verdict.status == 'passed')}\n")
