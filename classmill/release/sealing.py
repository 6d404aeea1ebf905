"""Put a staged release into the store, whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from classmill.core.errors import StoreError
from classmill.release.card import card_of
from classmill.release.staging import file_record
from classmill.store.leases import Lease
from classmill.store.releases import (
    CARD_NAME,
    FOLDER,
    MANIFEST_NAME,
    Release,
    key_of,
    load_release,
    manifest_bytes,
    name_taken,
)
from classmill.store.store import Store


@contextmanager
def staging(store: Store) -> Iterator[Path]:
    """The lease keeps `gc` from the shards that are read, and from the files that are written."""
    with Lease(store, None):
        folder = store.backend.staging_folder()
        try:
            yield folder
        except OSError as error:
            raise StoreError(f"Cannot write the release in {folder}: {error}") from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def seal(store: Store, folder: Path, release: Release) -> None:
    name = release["name"]
    (folder / CARD_NAME).write_bytes(card_of(release))
    release["files"].append(file_record(folder, CARD_NAME))
    (folder / MANIFEST_NAME).write_bytes(manifest_bytes(release))
    store.backend.install(folder, f"{FOLDER}/{name}", MANIFEST_NAME)
    installed = load_release(store, name)
    # A bucket has no atomic rename, and the card is the one file that two writers share.
    if store.backend.read(key_of(name, CARD_NAME)) != card_of(installed):
        store.backend.write(key_of(name, CARD_NAME), card_of(installed))
    if installed != release:
        raise name_taken(store, name)
