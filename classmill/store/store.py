"""Read and change a store, whatever holds it."""

import hashlib
import json
import os
import random
import re
import time
from collections.abc import Callable

from classmill.core.errors import StoreError, UsageError
from classmill.core.settings import Settings
from classmill.store.backend import Backend, StoredFile
from classmill.store.files import damaged_error, matches
from classmill.store.local import FolderBackend
from classmill.store.manifest import (
    FORMAT_VERSION,
    MANIFEST_KEY,
    Manifest,
    drop_stale_packs,
    empty_manifest,
    load_manifest,
)

_MAX_SWAP_ATTEMPTS = 100


def new_id() -> str:
    """Random, so that a file is never written twice and `gc` cannot race with a writer."""
    return os.urandom(10).hex()


class Store:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.location = backend.location
        self._known: tuple[Manifest, str | None] | None = None

    @classmethod
    def at(cls, settings: Settings) -> "Store":
        """It may not exist."""
        backend: Backend
        if settings.store.startswith("s3://"):
            from classmill.store.s3 import BucketBackend

            backend = BucketBackend(settings)
        elif scheme := re.match(r"\w+://|s3:", settings.store):
            raise UsageError(f"A store is a folder or s3://bucket/prefix, not {scheme[0]}...")
        else:
            backend = FolderBackend(settings.store)
        return cls(backend)

    @classmethod
    def open(cls, settings: Settings, create: bool = False) -> "Store":
        backend = cls.at(settings).backend
        if create:
            backend.create()
        elif not backend.exists():
            raise StoreError(
                f"There is no store at {backend.location}. "
                "Make one with `classmill build SOURCE`, or name another with --store."
            )
        return cls(backend)

    def manifest(self) -> Manifest:
        """The current state. Change it only through `commit`."""
        return self._load()[0]

    def _load(self) -> tuple[Manifest, str | None]:
        found = self.backend.read_versioned(MANIFEST_KEY)
        if found is None:
            if self.backend.listing("shards"):
                # A build writes the manifest before any shard, so it may have just appeared.
                if self.backend.read(MANIFEST_KEY) is not None:
                    return self._load()
                raise StoreError(
                    f"{self.location} has shards but no {MANIFEST_KEY}. "
                    "Restore that file from a backup, or choose another store."
                )
            return empty_manifest(), None
        if self._known is None or self._known[1] != found[1]:
            self._known = load_manifest(found[0], self.location), found[1]
        return self._known

    def commit(self, change: Callable[[Manifest], None]) -> Manifest:
        """Apply the change to the current state, again if another writer got in between.

        The change may add, replace and remove repositories and packs, but not edit one in place.
        """
        for attempt in range(_MAX_SWAP_ATTEMPTS):
            current, version = self._load()
            changed = current.copy()
            changed["repositories"] = current["repositories"].copy()
            changed["packs"] = current["packs"].copy()
            change(changed)
            drop_stale_packs(changed)
            if version is not None and changed == current:
                return current
            changed["format_version"] = FORMAT_VERSION
            data = json.dumps(changed, separators=(",", ":")).encode()
            if (version := self.backend.swap(MANIFEST_KEY, data, version)) is not None:
                self._known = changed, version
                return changed
            time.sleep(random.uniform(0, min(0.01 * 2**attempt, 0.5)))
        raise StoreError(f"Other writers keep changing {self.location}. Try again later.")

    def put(self, key: str, data: bytes) -> StoredFile:
        stamp = self.backend.write(key, data)
        digest = hashlib.sha256(data).hexdigest()
        return {"key": key, "size": len(data), "sha256": digest, "stamp": stamp}

    def get(self, file: StoredFile) -> bytes:
        data = self.backend.read(file["key"])
        if data is None or not matches(data, file):
            raise damaged_error(self.location, file)
        return data
