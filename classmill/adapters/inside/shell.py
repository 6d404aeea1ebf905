"""Run an agent's commands in a workspace that lasts as long as the sandbox."""

from __future__ import annotations

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Callable

from classmill.answers.inside.answer import changes_in
from classmill.core.inside.tagging import Message
from classmill.sandbox.inside.watching import Reporter

MOST_OUTPUT = 4 * 2**20
_workspace = SimpleNamespace(path="", is_lasting=True, is_filled=False)


class Fill(Message):
    archive: bytes


class Command(Message):
    words: list[str]
    input: bytes
    folder: str
    variables: dict[str, str]


class Ran(Message):
    status: int | None  # None if it ran out of time
    out: bytes
    err: bytes


class ReadChanges(Message):
    given: dict[str, str]


def start(place: str) -> SimpleNamespace:
    os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    os.mkdir(place)
    _workspace.path = place
    return _workspace


def prepare(job: Fill | Command | ReadChanges) -> Callable[[Reporter], None]:
    _workspace.is_filled |= isinstance(job, Fill)

    def work(reporter: Reporter) -> None:
        if not _workspace.is_filled:  # this sandbox has taken the place of one that has died
            return
        if isinstance(job, Fill):
            _fill(job)
            reporter.event(Ran(0, b"", b""))
        elif isinstance(job, Command):
            reporter.event(_run(job))
        else:
            reporter.event(changes_in(Path(_workspace.path), job.given))

    return work


def _fill(job: Fill) -> None:
    with tarfile.open(fileobj=io.BytesIO(job.archive)) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(_workspace.path)
    # A login shell would set the path anew, and a Python may have no program named `python`.
    os.mkdir(programs := os.path.expanduser("~/bin"))
    with open(os.open(f"{programs}/python", os.O_CREAT | os.O_WRONLY, 0o755), "w") as file:
        file.write(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    with open(os.path.expanduser("~/.profile"), "w") as file:
        file.write(f'export PATH="{programs}:{os.environ["PATH"]}"\n')


def _run(job: Command) -> Ran:
    """Its output goes into files, as a process in the background would keep a pipe open."""
    path = f"{os.path.expanduser('~/bin')}:{os.environ['PATH']}"
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            status = subprocess.run(
                job.words,
                input=job.input,
                stdout=out,
                stderr=err,
                cwd=os.path.join(_workspace.path, job.folder),
                env={**os.environ, "PATH": path, **job.variables},
                check=False,
            ).returncode
        except OSError as error:
            status = 127
            err.write(str(error).encode())
        out.seek(0)
        err.seek(0)
        return Ran(status, out.read(MOST_OUTPUT), err.read(MOST_OUTPUT))
