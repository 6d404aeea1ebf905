"""What a sandbox's server is told, and what it answers. Each message is one line."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from classmill.core.inside.tagging import Message, decode, encode

_Kind = TypeVar("_Kind")


class Setup(Message):
    program: str  # the module that does the jobs, such as "harness.inside.testing"
    options: list[str]  # for the program's `start`, if it has one
    preload: list[str]
    environment: dict[str, str]
    limits: dict[str, int]
    is_isolated: bool
    limits_processes: bool


class Greeting(Message):
    python: str
    machine: str
    packages: list[str]
    modules: list[str]  # the top-level ones that its Python has, without the project's
    missing: dict[str, str]  # why each module that was to be preloaded did not import


class Fault(Message):
    """The sandbox cannot do its work. No answer's code has run."""

    cause: str


class Request(Message):
    job: Message
    seconds: list[float]  # the time limit of each of its steps


class Ended(NamedTuple):
    ending: str  # done, exit, timeout, memory, disk, output, or crash
    events: list[Message]
    seconds: list[float]  # of each step that began

    def all_of(self, kind: type[_Kind]) -> list[_Kind]:
        return [event for event in self.events if isinstance(event, kind)]


class Reply(Message):
    ending: str
    lines: list[str]
    seconds: list[float]
    is_clean: bool = False  # whether the sandbox can take another job

    def ended(self) -> Ended:
        """An answer that writes to our pipe can tear a line, which then counts for nothing."""
        events = []
        for line in self.lines:
            with suppress(ValueError, TypeError, KeyError):
                events.append(decode(line))
        return Ended(self.ending, events, self.seconds)


@lru_cache(maxsize=None)
def inside_sources() -> dict[str, str]:
    """The text of each module that can run without classmill, by its name."""
    package, found = Path(__file__).parents[2], {}
    for path in sorted(package.glob("**/inside/[a-z]*.py")):
        parts = path.relative_to(package).with_suffix("").parts
        found[".".join(["classmill", *parts])] = path.read_text("utf-8")
    return found


def python_arguments() -> list[str]:
    """For a Python that is to be a server. It then reads `opening`."""
    return ["-s", "-B", "-c", inside_sources()["classmill.sandbox.inside.bootstrap"]]


def opening(setup: Setup) -> str:
    return f"{json.dumps(inside_sources())}\n{encode(setup)}"
