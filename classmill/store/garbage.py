"""Delete the files that neither the manifest nor a running query or build needs."""

import re
from typing import NamedTuple

from classmill.store.leases import live_leases
from classmill.store.manifest import all_files
from classmill.store.store import Store

_OUR_FILE = re.compile(r"\w+/(?:[\w.-]*-)?[0-9a-f]{20}\.\w+\.(?:parquet|json)(?:\.\w+\.tmp)?")


class Collected(NamedTuple):
    deleted_files: int
    deleted_bytes: int
    files_in_use: int
    build_is_running: bool


def collect_garbage(store: Store, dry_run: bool = False) -> Collected:
    # The order matters. A file listed here was written before the first look at the leases, so its
    # writer either still holds one or has committed before the manifest is read. A reader of an
    # older manifest took its lease before that too, so the second look sees it.
    listed = store.backend.listing("shards") | store.backend.listing("packs")
    leases = live_leases(store)
    current = {file["key"] for file in all_files(store.manifest())}
    leases += live_leases(store)

    unneeded = {key for key in listed if key not in current and _OUR_FILE.fullmatch(key)}
    is_building = None in leases
    in_use = unneeded if is_building else unneeded & {key for keys in leases for key in keys or ()}
    doomed = unneeded - in_use
    if not dry_run:
        for key in doomed:
            store.backend.delete(key)
    return Collected(len(doomed), sum(listed[key].size for key in doomed), len(in_use), is_building)
