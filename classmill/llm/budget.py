"""Limit the requests that are open at once, and the tokens that a run pays for."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from classmill.core.errors import ClassmillError

OUT_OF_TOKENS = "the budget of tokens is spent"
_Found = TypeVar("_Found")


class NotAskedError(ClassmillError):
    """The run has stopped asking. A later run asks again."""


class WaitingError(ClassmillError):
    """The request goes into a batch file. A later run finds its result."""


def all_of(steps: Iterable[Callable[[], _Found]]) -> list[_Found]:
    """The results of independent steps. Those that must wait all go into one round."""
    found, waiting = [], None
    for step in steps:
        try:
            found.append(step())
        except WaitingError as error:
            waiting = error
    if waiting:
        raise waiting
    return found


class Budget:
    """A request starts only if it fits beside the open ones, with a reply as long as any so far."""

    def __init__(self, most_open: int, most_tokens: int | None) -> None:
        self._most_open, self._most_tokens = most_open, most_tokens
        self._changed = threading.Condition()
        self._open: list[int] = []  # their prompts' tokens
        self._most_beyond_prompt: int | None = None
        self.spent = 0
        self.stop_reason: str | None = None
        self.stopped = threading.Event()

    def stop(self, reason: str) -> None:
        with self._changed:
            self.stop_reason = self.stop_reason or reason
            self.stopped.set()
            self._changed.notify_all()

    def _fits(self, prompt_tokens: int) -> bool:
        if self._most_tokens is None:
            return True
        if self._most_beyond_prompt is None and self._open:
            return False  # until one reply has shown what they cost
        expected = sum(n + (self._most_beyond_prompt or 0) for n in (*self._open, prompt_tokens))
        return self.spent + expected <= self._most_tokens

    @contextmanager
    def request(self, prompt_tokens: int) -> Iterator[None]:
        with self._changed:
            while not self.stop_reason:
                if len(self._open) < self._most_open and self._fits(prompt_tokens):
                    break
                if self._open:
                    self._changed.wait()
                else:
                    self.stop(OUT_OF_TOKENS)
            if self.stop_reason:
                raise NotAskedError(self.stop_reason)
            self._open.append(prompt_tokens)
        try:
            yield
        finally:
            with self._changed:
                self._open.remove(prompt_tokens)
                self._changed.notify_all()

    def reserve(self, prompt_tokens: int, most_reply_tokens: int | None) -> None:
        """Charge for a request in a batch file, which cannot wait to see what others cost."""
        with self._changed:
            tokens = prompt_tokens + (most_reply_tokens or self._most_beyond_prompt or 0)
            if self._most_tokens is not None and self.spent + tokens > self._most_tokens:
                self.stop(OUT_OF_TOKENS)
                raise NotAskedError(OUT_OF_TOKENS)
            self.spent += tokens

    def pay(self, tokens: int, expected_of_prompt: int) -> None:
        with self._changed:
            self.spent += tokens
            beyond = tokens - expected_of_prompt
            self._most_beyond_prompt = max(self._most_beyond_prompt or 0, beyond)
