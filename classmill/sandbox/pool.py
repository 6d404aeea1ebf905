"""Run work in several sandboxes at once, starting as few of them as it can."""

import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Generic, Self, TypeVar

from classmill.sandbox.base import Limits, Sandbox
from classmill.sandbox.session import Kind, Session

Result = TypeVar("Result")


class SandboxPool(Generic[Result]):
    def __init__(self, sandbox: Sandbox, limits: Limits, workers: int) -> None:
        self._sandbox, self._limits = sandbox, limits
        self._waiting: dict[Kind, deque[Callable[[Session], Result]]] = {}
        self._sessions: dict[int, Session] = {}
        self._results: queue.SimpleQueue[Result | BaseException] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._unfinished = 0
        self._is_closed = False
        self._threads = [threading.Thread(target=self._work, args=(n,)) for n in range(workers)]

    def submit(self, kind: Kind, work: Callable[[Session], Result], is_next: bool = False) -> None:
        """Work may itself submit more."""
        with self._changed:
            waiting = self._waiting.setdefault(kind, deque())
            (waiting.appendleft if is_next else waiting.append)(work)
            self._unfinished += 1
            self._changed.notify()

    def results(self) -> Iterator[Result]:
        """In the order in which they finish."""
        while self._unfinished:
            result = self._results.get()
            with self._changed:
                self._unfinished -= 1
            if isinstance(result, BaseException):
                raise result
            yield result

    def _take(self, own: Kind | None) -> tuple[Kind, Callable[[Session], Result]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or any(self._waiting.values()))
            if self._is_closed:
                return None
            busy = Counter(session.kind for session in self._sessions.values())

            def claim(kind: Kind) -> tuple[bool, int, int]:
                return kind == own, -busy[kind], len(self._waiting[kind])

            kind = max((kind for kind, work in self._waiting.items() if work), key=claim)
            return kind, self._waiting[kind].popleft()

    def _work(self, number: int) -> None:
        session = None
        try:
            while taken := self._take(session.kind if session else None):
                if session is None or session.kind != taken[0]:
                    old, session = session, Session(self._sandbox, self._limits, taken[0])
                    with self._changed:
                        self._sessions[number] = session
                        if self._is_closed:
                            session.cancel()
                    if old is not None:
                        old.close()
                self._results.put(taken[1](session))
        except BaseException as error:
            self._results.put(error)
        finally:
            if session is not None:
                session.close()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for session in list(self._sessions.values()):
            session.cancel()
        for thread in self._threads:
            thread.join()
