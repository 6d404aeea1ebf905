"""What every harness provides."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from classmill.environments.environment import Described
from classmill.harness.inside.jobs import Files, RunTests, Traced
from classmill.harness.inside.outcomes import Execution
from classmill.sandbox.pool import Sandboxes
from classmill.sandbox.session import Launch

if TYPE_CHECKING:
    from classmill.harness.suite import Suite

TRIED_FIRST = 10  # of a project problem's tests, for a reward
UNTRIED = ""  # in the place of a test, for an edit that has brought its process down


class Edit(NamedTuple):
    """A replacement of one stretch of the cut's text."""

    start: int
    end: int
    text: str


class Reach(NamedTuple):
    """What one test does, when it is run alone."""

    passed: bool = False
    marks: frozenset[int] = frozenset()
    seconds: float = 0
    harm: str | None = None
    outside: str | None = None  # what it depends on, such as the clock
    accident: str | None = None  # an exception that it demands, and no `raise` raises
    at_import: frozenset[int] = frozenset()  # marks that were reached before it, and not by it
    cases: frozenset[int] = frozenset()  # a number for each distinct call that it makes

    @classmethod
    def of(cls, event: Traced | None) -> "Reach":
        """A test that has ended its sandbox has no event."""
        if event is None:
            return cls()
        marks, at_import = frozenset(event.marks), frozenset(event.at_import)
        return cls(
            event.passed, marks, event.seconds, event.harm, event.outside, event.accident, at_import
        )


class Harness(Protocol):
    """For one problem. `forbids_harm` fails a test that starts a process, deletes or connects."""

    groups: dict[str, str]  # the name to run, for each as the problem spells it
    sandboxes: Sandboxes

    @property
    def environment(self) -> Described: ...

    @property
    def tree(self) -> Mapping[str, bytes]:
        """The files that an answer is laid over."""

    @property
    def suite(self) -> "Suite | None":
        """All the tests of its project, if it has one."""

    def sandbox_key(self, seed: int) -> object:
        """Runs with the same one share a warm sandbox."""

    def launch(self, seed: int) -> Launch: ...

    def setup_fault(self, seed: int, /) -> str | None:
        """Why no code at all can pass here."""

    def job(self, files: Files, reorders: bool = False) -> RunTests:
        """The job that runs the problem's tests on those files."""

    def run(self, job: RunTests, limits: Mapping[str, float], seed: int) -> Execution:
        """Those groups, each within its seconds. One that dies does not stop those after it."""

    def trace(
        self,
        parts: Sequence[str],
        tests: Sequence[str],
        seconds: float,
        forbids_harm: bool,
        is_each_alone: bool = True,
        /,
    ) -> dict[str, Reach]:
        """With a part of marked code in each hole of the cut. To run them together is quicker."""

    def catch(
        self,
        edits: Mapping[Edit, Sequence[str]],
        seconds: Mapping[str, float],
        wanted: Collection[str],
        forbids_harm: bool,
        /,
        tries_all: bool,
    ) -> dict[Edit, str | None]:
        """For each edit that compiles, one of its tests that then fails alone, if any does.

        `seconds` are what each test takes on the reference. The `wanted` are tried first.
        Unless it `tries_all`, it may stop after a second's worth of tests for an edit.
        """
