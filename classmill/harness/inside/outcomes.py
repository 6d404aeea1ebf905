"""What a harness reports. Tests run in groups, such as test classes, each with a time limit."""

from __future__ import annotations

from typing import Dict, TypedDict

_ENDINGS = {
    "timeout": "it ran out of time",
    "memory": "its processes passed the limit on memory",
    "disk": "it made too many files",
    "output": "it passed the limit on output",
    "exit": "its process ended before the tests did",
    "crash": "it ended the sandbox",
    "missing": "there is no such test class",
}


class Outcome(TypedDict, total=False):
    outcome: str
    exception: str
    message: str
    in_answer: bool  # whether the answer's own code raised it
    frames: str  # as the sandbox reports them, until they are made into the next
    traceback: str
    seconds: float  # only if it started
    parts: list[str]  # an outcome for each subtest that failed, and for each step that did
    is_skipped: bool  # a project's test that skips itself has failed, but a survey passes over it
    races: bool  # it has forked while other threads ran
    seen: list[str]  # what the lookout has seen since the last test
    signs: dict[str, str]  # of deceit, from the guard


class GroupRun(TypedDict):
    ending: str
    error: Outcome  # what ended it, unless it is done
    listed: list[str]  # the ids of its tests, in order
    outcomes: dict[str, Outcome]  # by id: of each of those, and of any fixture that failed
    seconds: float


Execution = Dict[str, GroupRun]  # of one program, by group


def group_run(ending: str, error: Outcome | None = None) -> GroupRun:
    error = error or Outcome(message=_ENDINGS.get(ending, ""))
    return GroupRun(ending=ending, error=error, listed=[], outcomes={}, seconds=0)


def failed_fixtures(run: GroupRun) -> dict[str, Outcome]:
    others = run["outcomes"].keys() - set(run["listed"])
    return {k: v for k, v in run["outcomes"].items() if k in others and v["outcome"] != "skipped"}


def not_run(run: GroupRun) -> Outcome:
    """For a test that the group never came to."""
    cause = next(iter(failed_fixtures(run).values()), run["error"])
    return {**cause, "outcome": "not_run", "parts": []}


def described(outcome: Outcome) -> str:
    parts = outcome.get("exception"), " ".join(outcome.get("message", "").split())[:200]
    return ": ".join(filter(None, parts)) or outcome.get("outcome", "").replace("_", " ")
