"""What every harness provides."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from classmill.environments.environment import Described
from classmill.harness.outcomes import Execution, Reach


class Edit(NamedTuple):
    """Of the class's text."""

    start: int
    end: int
    text: str


class Harness(Protocol):
    """For one problem. `forbids_harm` fails a test that starts a process, deletes or connects."""

    groups: dict[str, str]  # the name to run, for each as the problem spells it

    @property
    def environment(self) -> Described: ...

    def sandbox_key(self, seed: int) -> object:
        """Runs with the same one share a warm sandbox."""

    def setup_fault(self, seed: int, /) -> str | None:
        """Why no code at all can pass here."""

    def run(self, code: str, limits: Mapping[str, float], seed: int, shuffles: bool) -> Execution:
        """Those groups, each within its seconds. One that dies does not stop those after it."""

    def portable_job(self, limits: Mapping[str, float], /) -> tuple[str, dict[str, Any]]:
        """The program and the job of `run`, less the answer, for a machine without classmill."""

    def trace(
        self, marked_class: str, tests: Sequence[str], seconds: float, forbids_harm: bool, /
    ) -> dict[str, Reach]:
        """Each test alone, on the reference with this in its class's place."""

    def catch(
        self,
        edits: Mapping[Edit, Sequence[str]],
        seconds: Mapping[str, float],
        wanted: Collection[str],
        forbids_harm: bool,
        /,
    ) -> dict[Edit, str | None]:
        """For each edit that compiles, one of its tests that then fails alone, if any does.

        `seconds` are what each test takes on the reference. The `wanted` are tried first.
        """
