"""Keep each answer of a search in the store, so that a resumed search asks nothing twice."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from classmill.store.store import Store

Answer = TypeVar("Answer")

_FOLDER = "checkpoints"
_STALE_SECONDS = 7 * 24 * 3600


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


class Checkpoints:
    """One small file for each step. Nothing is rewritten, however long the search."""

    def __init__(self, store: Store, search: Any) -> None:
        self._backend = store.backend
        self._prefix = f"{_FOLDER}/{_digest(search)}-"
        listed = self._backend.listing(_FOLDER)
        for key, file in listed.items():
            if file.age > _STALE_SECONDS:
                self._backend.delete(key)
        self._keys = {
            key
            for key, file in listed.items()
            if key.startswith(self._prefix) and file.age <= _STALE_SECONDS
        }
        self.is_resumed = bool(self._keys)

    def recall(
        self, step: Any, ask: Callable[[], Answer], is_final: Callable[[Answer], bool] | None = None
    ) -> Answer:
        key = f"{self._prefix}{_digest(step)}.json"
        if key in self._keys:
            with suppress(ValueError):
                remembered: Answer = json.loads(self._backend.read(key) or b"")
                return remembered
        answer = ask()
        if is_final is None or is_final(answer):
            self._backend.write(key, json.dumps(answer).encode())
            self._keys.add(key)
        return answer

    def clear(self) -> None:
        while self._keys:
            self._backend.delete(self._keys.pop())
