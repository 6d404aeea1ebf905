"""Write some files, run Python with arguments beside them, and report a file that it has made."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Callable

from classmill.core.inside.tagging import Message
from classmill.sandbox.inside.watching import Reporter


class RunPython(Message):
    files: dict[str, str]
    arguments: list[str]
    variables: dict[str, str]
    result: str  # the path of the file that is wanted


class FileMade(Message):
    text: str


def prepare(job: RunPython) -> Callable[[Reporter], None]:
    def work(reporter: Reporter) -> None:
        for path, text in job.files.items():
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        command = [sys.executable, *job.arguments]
        subprocess.run(command, env={**os.environ, **job.variables}, check=False)
        if os.path.isfile(job.result):
            with open(job.result, encoding="utf-8", errors="replace") as file:
                reporter.event(FileMade(file.read(2**20)))

    return work
