"""Write some files, run Python with arguments beside them, and report a file that it has made."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any, Callable

from classmill.sandbox.inside.watching import Reporter


def prepare(job: dict[str, Any]) -> Callable[[Reporter], None]:
    def work(reporter: Reporter) -> None:
        for path, text in job["files"].items():
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        command = [sys.executable, *job["arguments"]]
        subprocess.run(command, env={**os.environ, **job["variables"]}, check=False)
        if os.path.isfile(job["result"]):
            with open(job["result"], encoding="utf-8", errors="replace") as file:
                reporter.event({"result": file.read(2**20)})

    return work
