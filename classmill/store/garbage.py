"""Delete the files that neither the manifest nor a running query or build needs."""

import re
import shutil
from typing import NamedTuple

from classmill.core.errors import StoreError
from classmill.store.backend import Listed
from classmill.store.leases import live_leases
from classmill.store.local import FolderBackend
from classmill.store.manifest import MANIFEST_KEY, RESULTS_FOLDER, all_files
from classmill.store.releases import FOLDER, load_release, release_names, stored_files
from classmill.store.store import Store

_OUR_FILE = re.compile(
    r"\w+/(?:[\w.-]*-)?[0-9a-f]{20}\.\w+\.(?:parquet|json|zip)(?:\.\w+\.tmp)?"
    r"|releases/[\w.-]+/data/\w+-\d{5}-[0-9a-f]{12}\.parquet"
)


class Collected(NamedTuple):
    deleted_files: int
    deleted_bytes: int
    files_in_use: int
    build_is_running: bool


def _files_of_releases(store: Store) -> dict[str, Listed]:
    """In a bucket, a release that was killed leaves data files that no manifest names."""
    found: dict[str, Listed] = {}
    if not isinstance(store.backend, FolderBackend):
        for name in store.backend.folders(FOLDER):
            found |= store.backend.listing(f"{FOLDER}/{name}/data")
    return found


def _needed_by_release(store: Store, name: str, listed: dict[str, Listed]) -> set[str]:
    try:
        return {file["key"] for file in stored_files(load_release(store, name))}
    except StoreError:  # with a manifest that cannot be read, any of its files may be needed
        return {key for key in listed if key.startswith(f"{FOLDER}/{name}/")}


def collect_garbage(store: Store, dry_run: bool = False) -> Collected:
    if not dry_run and store.backend.read(MANIFEST_KEY):
        store.commit(lambda _: None)  # stores an upgrade, before the files that it replaces go
    # The order matters. A file listed here was written before the first look at the leases, so its
    # writer either still holds one or has committed before the manifest is read. A reader of an
    # older manifest took its lease before that too, so the second look sees it.
    listed = store.backend.listing("shards") | store.backend.listing("packs")
    listed |= store.backend.listing(RESULTS_FOLDER) | _files_of_releases(store)
    staged = list(store.backend.staging_area.glob("*"))
    leases = live_leases(store)
    current = {file["key"] for file in all_files(store.manifest())}
    for name in release_names(store):
        current |= _needed_by_release(store, name, listed)
    leases += live_leases(store)

    unneeded = {key for key in listed if key not in current and _OUR_FILE.fullmatch(key)}
    is_building = None in leases
    in_use = unneeded if is_building else unneeded & {key for keys in leases for key in keys or ()}
    doomed = unneeded - in_use
    staged = [] if is_building else staged
    sizes = [listed[key].size for key in doomed]
    sizes += (one.stat().st_size for folder in staged for one in folder.rglob("*") if one.is_file())
    if not dry_run:
        for key in doomed:
            store.backend.delete(key)
        for folder in staged:
            shutil.rmtree(folder, ignore_errors=True)
    return Collected(len(sizes), sum(sizes), len(in_use), is_building)
