"""Leases tell `gc` what is in use: the files that a query reads, or all that a build may write."""

import json
import os
import random
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import count
from typing import Any

from classmill.core.errors import StoreError
from classmill.store.store import Store, new_id

_FOLDER = "leases"
_RENEW_SECONDS = 120
# For a holder on another machine, whose process cannot be looked up.
_EXPIRY_SECONDS = 15 * 60


def _process_space() -> str:
    """Equal for two processes only if they can see each other's ids. Containers cannot."""
    if not hasattr(os, "uname"):
        return new_id()
    with suppress(OSError):
        return f"{os.uname().nodename} {os.readlink('/proc/self/ns/pid')}"
    return os.uname().nodename


class Lease(AbstractContextManager["Lease"]):
    """Held until `release`. With `files` None it is a writer's."""

    def __init__(self, store: Store, files: list[str] | None, claims: str | None = None) -> None:
        self._backend = store.backend
        self.key = f"{_FOLDER}/{new_id()}.json"
        holder = {"space": _process_space(), "pid": os.getpid(), "files": files, "claims": claims}
        self._content = json.dumps(holder).encode()
        self._released = threading.Event()
        self._backend.write(self.key, self._content)
        threading.Thread(target=self._renew, daemon=True).start()

    def _renew(self) -> None:
        while not self._released.wait(_RENEW_SECONDS):
            with suppress(StoreError):
                self._backend.write(self.key, self._content)

    def release(self) -> None:
        self._released.set()
        with suppress(StoreError):  # then it expires
            self._backend.delete(self.key)

    def __exit__(self, *_: object) -> None:
        self.release()


def claim(store: Store, name: str, on_waiting: Callable[[], None]) -> Lease:
    """Waits until no other lease claims that. Each writes before it looks, so two never hold it."""
    for turn in count():
        lease = Lease(store, [], name)
        if sum(one.get("claims") == name for one in _holders(store)) <= 1:
            break
        lease.release()
        if turn == 1:
            on_waiting()
        time.sleep(random.uniform(0.1, min(0.5 + turn / 10, 3)))
    return lease


def live_leases(store: Store) -> list[list[str] | None]:
    """The files that each lease holds, or None for a writer's."""
    return [holder["files"] for holder in _holders(store)]


def _holders(store: Store) -> list[dict[str, Any]]:
    """The leases whose holders are alive. The others are deleted."""
    found = []
    for key, listed in store.backend.listing(_FOLDER).items():
        holder = None
        if key.endswith(".json"):
            with suppress(ValueError):
                holder = json.loads(store.backend.read(key) or b"")
        if holder is not None and _is_alive(holder, listed.age):
            found.append(holder)
        elif holder is not None or listed.age > _EXPIRY_SECONDS:
            store.backend.delete(key)
    return found


def _is_alive(holder: dict[str, Any], age: float) -> bool:
    if age > _EXPIRY_SECONDS or holder["space"] != _process_space():
        return age <= _EXPIRY_SECONDS
    import psutil

    try:
        return psutil.Process(holder["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess:
        return False
