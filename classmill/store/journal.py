"""Keep the results of long work in the store, so that a rerun goes on from there."""

import hashlib
import json
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct, convert, structs, to_builtins

from classmill.store.store import Store, new_id

_Found = TypeVar("_Found")


def _as_json(value: Any) -> Any:
    """An object that cannot say what it stands for is refused, and never left out."""
    if isinstance(value, datetime):
        return str(value)
    if hasattr(value, "identity"):
        return value.identity
    if isinstance(value, Struct):
        return structs.asdict(value)
    return vars(value) if is_dataclass(value) else value.__qualname__


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_as_json).encode()).hexdigest()[:16]


def benchmark_journal(store: Store, benchmark: str, *part: str) -> "Journal":
    """What `bench mine` or `bench compose` has decided. It stays as long as the benchmark."""
    return Journal(store, "-".join(map(digest, (benchmark, *part))), "outcomes")


class Journal:
    def __init__(
        self,
        store: Store,
        name: str,
        folder: str = "checkpoints",
        save_seconds: float = 0,
        stale_seconds: float = math.inf,
    ) -> None:
        self._backend, self._folder, self._prefix = store.backend, folder, f"{folder}/{name}-"
        self.earlier: dict[str, Any] = {}
        self.steps_run = 0
        self._unsaved: dict[str, Any] = {}
        self._save_seconds, self._saved_at = save_seconds, time.monotonic()
        self._lock = threading.Lock()
        for key, file in self._backend.listing(folder).items():
            if file.age > stale_seconds:
                self._backend.delete(key)
            elif key.startswith(self._prefix):
                with suppress(ValueError):  # then that part is run again
                    self.earlier |= json.loads(self._backend.read(key) or b"")

    def recall(
        self,
        step: Callable[..., _Found],
        *inputs: Any,
        is_final: Callable[[_Found], bool] = lambda _: True,
        kind: Any = Any,
        **tools: Any,
    ) -> _Found:
        """`step(*inputs, **tools)`, unless an earlier run has its result for the same inputs.

        A tool, such as a pool of sandboxes, must make no difference to the result. A result that
        is more than JSON needs its `kind`.
        """
        if (key := digest([step, inputs])) in self.earlier:
            earlier: _Found = convert(self.earlier[key], kind)
            return earlier
        found = step(*inputs, **tools)
        with self._lock:
            self.steps_run += 1
            if is_final(found):
                self._unsaved[key] = to_builtins(found)
        if time.monotonic() - self._saved_at >= self._save_seconds:
            self.save()
        return found

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved, self._saved_at = self._unsaved, {}, time.monotonic()
        if unsaved:
            self._backend.write(f"{self._prefix}{new_id()}.json", json.dumps(unsaved).encode())

    def clear(self) -> None:
        for key in self._backend.listing(self._folder):
            if key.startswith(self._prefix):
                self._backend.delete(key)
