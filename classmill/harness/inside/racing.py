"""Notice a test that forks while other threads run.

The child inherits the locks that those threads hold, and then hangs in some runs only. A few
runs of the reference can miss that, so we look for the cause.
"""

from __future__ import annotations

from contextlib import suppress
from os import register_at_fork, stat

from classmill.harness.inside.outcomes import Execution

RACE = "it forks while other threads run, so it may hang by chance"
_LINKS_WITH_ONE_THREAD = 3  # `threading` does not know of a C library's, such as gRPC's


class ForkWatch:
    has_seen_a_race = False

    def __init__(self) -> None:
        register_at_fork(before=self._look)

    def _look(self) -> None:
        with suppress(OSError):
            self.has_seen_a_race |= stat("/proc/self/task").st_nlink > _LINKS_WITH_ONE_THREAD


def racing_groups(execution: Execution) -> list[str]:
    """A fixture's child may serve its whole file, so the file is named and not the test."""
    outcomes = {name: run["outcomes"].values() for name, run in execution.items()}
    return [name for name, own in outcomes.items() if any(one.get("races") for one in own)]
