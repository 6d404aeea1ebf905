"""Keep the executions of unfinished work in the store, so that a rerun goes on from there."""

import hashlib
import json
import time
from contextlib import suppress
from typing import Any

from classmill.scoring.execution import Execution
from classmill.store.store import Store, new_id

_FOLDER = "checkpoints"
_SAVE_SECONDS = 3


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


class Journal:
    def __init__(self, store: Store, name: str) -> None:
        self._backend, self._prefix = store.backend, f"{_FOLDER}/{name}-"
        self.earlier: dict[str, Execution] = {}
        self._unsaved: dict[str, Execution] = {}
        self._saved_at = time.monotonic()
        for key in self._keys():
            with suppress(ValueError):  # then that part is run again
                self.earlier |= json.loads(self._backend.read(key) or b"")

    def _keys(self) -> list[str]:
        return [key for key in self._backend.listing(_FOLDER) if key.startswith(self._prefix)]

    def add(self, key: str, execution: Execution) -> None:
        self._unsaved[key] = execution
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            self._backend.write(
                f"{self._prefix}{new_id()}.json", json.dumps(self._unsaved).encode()
            )
        self._unsaved, self._saved_at = {}, time.monotonic()

    def clear(self) -> None:
        for key in self._keys():
            self._backend.delete(key)
