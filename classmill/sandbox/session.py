"""Talk to the server in one sandbox, and replace it when a job has spoiled it."""

import json
import re
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from classmill.core.cancellation import CancelledError
from classmill.core.errors import SetupError
from classmill.sandbox.base import Channel, Limits, Sandbox
from classmill.sandbox.inside.watching import MOST_WALL_FACTOR

_START_SECONDS = 300
_OWN_IMPORT = re.compile(r"^from classmill\.([\w.]+\.inside)\.(\w+)", re.M)
BOOTSTRAP = """
import json, sys, types
setup = json.loads(sys.stdin.buffer.readline())
package = sys.modules["_sandbox"] = types.ModuleType("_sandbox")
for name, source in setup.pop("modules").items():
    module = sys.modules["_sandbox." + name] = types.ModuleType("_sandbox." + name)
    module.__package__ = "_sandbox"
    module.__builtins__ = dict(vars(__builtins__))  # out of reach of any mock
    setattr(package, name, module)
    exec(compile(source, "<sandbox " + name + ">", "exec"), vars(module))
module.main(setup)
"""
VARIABLES = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    # Each thread's heap would count against the limit on memory, and each pool's against processes.
    **dict.fromkeys(("MALLOC_ARENA_MAX", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    "MKL_NUM_THREADS": "1",
}


class Launch(NamedTuple):
    """How a server is started. Jobs with the same launch can share one."""

    sandbox: Sandbox
    limits: Limits
    program: str  # the module that does the jobs, such as "harness.inside.testing"
    preload: tuple[str, ...] = ()
    seed: int = 0
    options: tuple[str, ...] = ()  # for the program's `start`, if it has one


class Ended(NamedTuple):
    ending: str  # done, exit, timeout, memory, disk, output, or crash
    events: list[dict[str, Any]]
    seconds: list[float]  # of each step that began


@cache
def sources_of(module: str) -> dict[str, str]:
    """Its text, after that of all which it imports. In the sandbox they share one package."""
    text = (Path(__file__).parents[1] / f"{module.replace('.', '/')}.py").read_text("utf-8")
    found: dict[str, str] = {}
    for imported in _OWN_IMPORT.findall(text):
        found |= sources_of(".".join(imported))
    return found | {module.rpartition(".")[2]: _OWN_IMPORT.sub(r"from .\2", text)}


class Session:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.sandbox, self.limits = launch, launch.sandbox, launch.limits
        self._channel: Channel | None = None
        self._greeting: dict[str, Any] = {}
        self._is_cancelled = False

    def greeting(self) -> dict[str, Any]:
        """Its `python`, `machine` and `packages`, and why each `missing` module did not import."""
        if self._channel is None:
            self._start()
        return self._greeting

    def _start(self) -> None:
        variables = VARIABLES | {"PYTHONHASHSEED": str(self.launch.seed)}
        try:
            channel = self.sandbox.start(["-s", "-B", "-c", BOOTSTRAP], variables, self.limits)
        except OSError as error:
            raise SetupError(f"The {self.sandbox.name} sandbox did not start: {error}") from None
        self._channel = channel
        places = {"TMPDIR": channel.folder, "HOME": f"{channel.folder}/work"}
        setup = {
            "modules": sources_of(self.launch.program) | sources_of("sandbox.inside.server"),
            "program": self.launch.program.rpartition(".")[2],
            "environment": variables | places | {"PATH": "/usr/local/bin:/usr/bin:/bin"},
            "limits": self.limits._asdict(),
            "is_isolated": self.sandbox.is_isolated,
            "limit_processes": self.sandbox.needs_process_limit,
            "preload": self.launch.preload,
            "options": self.launch.options,
        }
        self._greeting = self._ask(setup, _START_SECONDS) or {"fault": None}
        if "fault" in self._greeting:
            errors = " ".join(self.close().split()) or "it gave no answer"
            cause = self._greeting["fault"] or errors
            raise SetupError(f"The {self.sandbox.name} sandbox did not start: {cause}")

    def _ask(self, message: dict[str, Any], seconds: float) -> dict[str, Any] | None:
        channel, parts = self._channel, [b""]
        assert channel is not None
        deadline = threading.Timer(min(seconds, threading.TIMEOUT_MAX), channel.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(OSError, ValueError):
                if not self._is_cancelled:
                    channel.send(json.dumps(message).encode() + b"\n")
                    while not parts[-1].endswith(b"\n") and (data := channel.receive()):
                        parts.append(data)
                    return dict(json.loads(b"".join(parts)))
        finally:
            deadline.cancel()
        if self._is_cancelled:
            raise CancelledError
        return None

    def run(self, job: dict[str, Any]) -> Ended:
        """`job["seconds"]` has the time limit of each of its steps."""
        # A job is blamed for the end of a sandbox only once it has ended a new one too.
        for _ in range(2):
            self.greeting()
            reply = self._ask(job, MOST_WALL_FACTOR * sum(job["seconds"]) + 60)
            if reply is None or not reply["is_clean"]:
                self.close()
            if reply is not None:
                events = _parsed(reply["events"])
                if events and "fault" in events[0]:
                    raise SetupError(f"The sandbox cannot run a job: {events[0]['fault']}")
                return Ended(reply["ending"], events, reply["seconds"])
        self.greeting()  # which fails if it is the machine that is at fault
        return Ended("crash", [], [0.0])

    def cancel(self) -> None:
        """From another thread."""
        self._is_cancelled = True
        if (channel := self._channel) is not None:
            channel.kill()

    def close(self) -> str:
        channel, self._channel = self._channel, None
        return channel.close() if channel is not None else ""


def _parsed(lines: list[str]) -> list[dict[str, Any]]:
    """An answer that writes to our pipe can tear a line, which then counts for nothing."""
    events = []
    for line in lines:
        with suppress(ValueError, TypeError):
            events.append(dict(json.loads(line)))
    return events
