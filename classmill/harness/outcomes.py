"""What a harness reports. Tests run in groups, such as test classes, each with a time limit."""

from typing import NamedTuple, TypedDict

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
    seen: list[str]  # how the answer's file has looked around itself, up to this test's end


class GroupRun(TypedDict):
    ending: str
    error: Outcome  # what ended it, unless it is done
    listed: list[str]  # the ids of its tests, in order
    outcomes: dict[str, Outcome]  # by id: of each of those, and of any fixture that failed
    seconds: float


Execution = dict[str, GroupRun]  # of one program, by group


class Reach(NamedTuple):
    """Of one test, run alone."""

    passed: bool = False
    marks: frozenset[int] = frozenset()
    seconds: float = 0
    harm: str | None = None
    outside: str | None = None  # what it depends on, such as the clock
    accident: str | None = None  # an exception that it demands, and no `raise` raises
    at_import: frozenset[int] = frozenset()  # marks that were reached before it, and not by it
    cases: frozenset[int] = frozenset()  # a number for each distinct call that it makes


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
