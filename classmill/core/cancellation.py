"""Stop work on other threads, and the child processes that they wait for."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from classmill.core.errors import ClassmillError


class CancelledError(ClassmillError):
    def __init__(self, message: str = "the run was stopped") -> None:
        super().__init__(message)


class Cancellation:
    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.Lock()
        self._stoppers: set[Callable[[], None]] = set()

    def cancel(self) -> None:
        with self._lock:
            self.is_set = True
            stoppers = list(self._stoppers)
        for stop in stoppers:
            stop()

    def check(self) -> None:
        if self.is_set:
            raise CancelledError

    @contextmanager
    def stopping(self, stop: Callable[[], None]) -> Iterator[None]:
        """Call `stop` if the run is cancelled during the block."""
        with self._lock:
            self._stoppers.add(stop)
            if self.is_set:
                stop()
        try:
            yield
        finally:
            with self._lock:
                self._stoppers.discard(stop)
        self.check()
