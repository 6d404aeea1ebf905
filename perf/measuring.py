"""Time commands, and judge figures against their targets."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from perf.real_code import WORK

CLASSMILL = str(Path(sys.executable).with_name("classmill"))


class Cost(NamedTuple):
    wall: float
    cpu: float  # of the command and all that it started, the Prefect server included
    peak_mib: float  # likewise, added up
    output: str

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads(self.output))


def _resident_mib(root: psutil.Process) -> float:
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total / 2**20


def own_environment() -> dict[str, str]:
    kept = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("PREFECT_", "CLASSMILL_", "OPENAI_"))
    }
    return kept | {"PREFECT_HOME": str(WORK / "prefect")}


def busy_seconds() -> float:
    """Of the whole machine: a sandbox's time does not count as its starter's."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


@contextmanager
def running_server() -> Iterator[None]:
    """Builds in the block use it, and start none of their own."""
    command = [CLASSMILL, "ui", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=own_environment()) as process:
        try:
            process.stdout.readline()
            yield
        finally:
            process.terminate()


def measure(
    *command: object, variables: dict[str, str] | None = None, statuses: tuple[int, ...] = (0,)
) -> Cost:
    environment = own_environment() | (variables or {})
    peak, ended = 0.0, threading.Event()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=log, env=environment)

        def watch_memory(root: psutil.Process) -> None:
            nonlocal peak
            while not ended.wait(1):
                peak = max(peak, _resident_mib(root))

        threading.Thread(target=watch_memory, args=(psutil.Process(process.pid),)).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        log.seek(0)
        if process.returncode not in statuses:
            sys.exit(f"{command[:3]} failed:\n{log.read()[-3000:]}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak, out.read())


def build(store: Path, *arguments: object) -> Cost:
    return measure(CLASSMILL, "build", *arguments, "--store", store, "--json")


def median_walls(*commands: list[object], runs: int = 15) -> list[float]:
    """The commands take turns, so that a change in the machine's load hits them alike."""
    rounds = [[measure(*command).wall for command in commands] for _ in range(runs)]
    return [sorted(walls)[runs // 2] for walls in zip(*rounds, strict=True)]


class Report:
    def __init__(self) -> None:
        self.missed = False

    def at_most(self, what: str, value: float, limit: float) -> None:
        self._show(what, value, f"at most {limit:g}", value <= limit)

    def at_least(self, what: str, value: float, limit: float) -> None:
        self._show(what, value, f"at least {limit:g}", value >= limit)

    def _show(self, what: str, value: float, target: str, is_met: bool) -> None:
        self.missed |= not is_met
        print(f"{what:<64}{value:>10,.2f}  {target}{'' if is_met else '  MISSED'}", flush=True)

    def finish(self) -> None:
        sys.exit(int(self.missed))
