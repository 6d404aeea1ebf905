"""Free the shared downloads, and the projects' trees and environments that no benchmark needs."""

import shutil
from typing import NamedTuple

from classmill.core.errors import DamagedFileError
from classmill.core.settings import Settings
from classmill.environments.project import projects_folder
from classmill.environments.records import drop_trees
from classmill.environments.relay import downloads_folder
from classmill.store.frames import from_parquet
from classmill.store.leases import live_leases
from classmill.store.store import Store


class Freed(NamedTuple):
    environments_freed: int = 0
    cache_bytes: int = 0


def free_environments(store: Store, settings: Settings, dry_run: bool) -> Freed:
    """The trees only leave the manifest, and go with the store's other garbage."""
    if None in live_leases(store):  # a writer's, as while mining
        return Freed()
    benchmarks = store.manifest().get("benchmarks", {}).values()
    try:
        frames = [from_parquet(store.get(one["files"]["problems"])) for one in benchmarks]
    except DamagedFileError:  # then any of them may be needed
        return Freed()
    needed = {name for one in frames if "environment_id" in one for name in one["environment_id"]}
    unneeded = [one for one in projects_folder(store, settings).glob("*") if one.name not in needed]
    doomed = [*unneeded, downloads_folder(settings)]
    size = sum(path.lstat().st_size for folder in doomed for path in folder.rglob("*"))
    if not dry_run:
        drop_trees(store, needed)
        for folder in doomed:
            shutil.rmtree(folder, ignore_errors=True)
    return Freed(len(unneeded), size)
