"""A clock that counts Python's calls, so that a busy machine stops at the same place as any."""

from __future__ import annotations

import signal
import sys
import time
from contextlib import contextmanager
from typing import Any, Iterator

_CALLS_IN_A_SECOND = 700_000
# These are for code that takes its time without calls, or that waits.
_MOST_CPU_SECONDS, _MOST_WALL_SECONDS = 3, 8


class _OutOfTime(BaseException):
    pass


class Effort:
    def __init__(self) -> None:
        self._calls, self._limit = 0, float("inf")
        self.was_interrupted = False  # by the real clock, at no place that could be found again
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, self._interrupt)
        sleep = time.sleep

        def counted_sleep(seconds: float) -> None:
            self.spend(seconds)
            self._count()
            sleep(seconds)

        time.sleep = counted_sleep  # type: ignore[assignment]

    @property
    def seconds(self) -> float:
        return self._calls / _CALLS_IN_A_SECOND

    def spend(self, seconds: float) -> None:
        self._calls += int(seconds * _CALLS_IN_A_SECOND)

    def _count(self, _frame: Any = None, _event: Any = None, _argument: Any = None) -> None:
        self._calls += 1
        if self._calls > self._limit:
            raise _OutOfTime

    def _interrupt(self, _number: int, _frame: object) -> None:
        sys.settrace(None)
        self.was_interrupted = True
        raise _OutOfTime

    def allow(self, seconds: float) -> None:
        """Sets the limit to so many seconds from now."""
        self._limit = self._calls + seconds * _CALLS_IN_A_SECOND
        signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS * seconds, 0.5)
        signal.setitimer(signal.ITIMER_REAL, _MOST_WALL_SECONDS * seconds, 0.5)
        sys.settrace(self._count)

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        try:
            try:
                self.allow(seconds)
                yield
            finally:
                sys.settrace(None)
                for timer in (signal.ITIMER_PROF, signal.ITIMER_REAL):
                    signal.setitimer(timer, 0)
        except BaseException:  # a repository's tests may end in any way at all
            pass
