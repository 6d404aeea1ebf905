"""Run an agent's commands in a workspace that lasts as long as the sandbox."""

from __future__ import annotations

import base64
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from types import SimpleNamespace
from typing import Any, Callable

from classmill.sandbox.inside.watching import Reporter

MOST_OUTPUT = 4 * 2**20
_workspace = SimpleNamespace(path="", is_lasting=True, is_filled=False)


def start(place: str) -> SimpleNamespace:
    os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    os.mkdir(place)
    _workspace.path = place
    return _workspace


def prepare(job: dict[str, Any]) -> Callable[[Reporter], None]:
    _workspace.is_filled |= "archive" in job
    if not _workspace.is_filled:  # this sandbox has taken the place of one that has died
        return lambda _: None
    return lambda reporter: reporter.event(_fill(job) if "archive" in job else _run(job))


def _fill(job: dict[str, Any]) -> dict[str, Any]:
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(job["archive"]))) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(_workspace.path)
    # A login shell would set the path anew, and a Python may have no program named `python`.
    os.mkdir(programs := os.path.expanduser("~/bin"))
    with open(os.open(f"{programs}/python", os.O_CREAT | os.O_WRONLY, 0o755), "w") as file:
        file.write(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    with open(os.path.expanduser("~/.profile"), "w") as file:
        file.write(f'export PATH="{programs}:{os.environ["PATH"]}"\n')
    return {}


def _run(job: dict[str, Any]) -> dict[str, Any]:
    """Into files, as a process in the background would keep a pipe open."""
    path = f"{os.path.expanduser('~/bin')}:{os.environ['PATH']}"
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            status = subprocess.run(
                job["command"],
                input=base64.b64decode(job["input"]),
                stdout=out,
                stderr=err,
                cwd=os.path.join(_workspace.path, job["folder"]),
                env={**os.environ, "PATH": path, **job["variables"]},
                check=False,
            ).returncode
        except OSError as error:
            status = 127
            err.write(str(error).encode())
        found: dict[str, Any] = {"status": status}
        for name, file in (("out", out), ("err", err)):
            file.seek(0)
            found[name] = base64.b64encode(file.read(MOST_OUTPUT)).decode()
        return found
