"""The cache's folders of downloads and of projects, and freeing what no benchmark needs."""

import shutil
from pathlib import Path
from typing import NamedTuple

from classmill.core.errors import DamagedFileError
from classmill.core.settings import Settings
from classmill.store.journal import digest
from classmill.store.leases import live_leases
from classmill.store.store import Store


def downloads_folder(settings: Settings) -> Path:
    return Path(settings.cache).expanduser() / "downloads"


def projects_folder(store: Store, settings: Settings) -> Path:
    return Path(settings.cache).expanduser().absolute() / "projects" / digest(store.location)


def logs_folder(store: Store, settings: Settings) -> Path:
    return Path(settings.cache).expanduser().absolute() / "logs" / digest(store.location)


class Freed(NamedTuple):
    environments_freed: int = 0
    cache_bytes: int = 0


def _keep_needed_trees(store: Store, dry_run: bool) -> set[str]:
    """Gives the environments that are needed. Other trees leave the manifest, as garbage."""
    manifest = store.manifest()
    if not manifest.get("environments"):
        return set()
    # These import Polars, which takes longer than all else that `gc` does on a small store.
    from classmill.environments.records import drop_trees
    from classmill.store.frames import from_parquet

    benchmarks = manifest.get("benchmarks", {}).values()
    frames = [from_parquet(store.get(one["files"]["problems"])) for one in benchmarks]
    needed = {name for one in frames if "environment_id" in one for name in one["environment_id"]}
    if not dry_run:
        drop_trees(store, needed)
    return needed


def free_environments(store: Store, settings: Settings, dry_run: bool) -> Freed:
    if None in live_leases(store):  # a writer's, as while mining
        return Freed()
    try:
        needed = _keep_needed_trees(store, dry_run)
    except DamagedFileError:  # then any of them may be needed
        return Freed()
    unneeded = [one for one in projects_folder(store, settings).glob("*") if one.name not in needed]
    doomed = [*unneeded, downloads_folder(settings)]
    size = sum(path.lstat().st_size for folder in doomed for path in folder.rglob("*"))
    if not dry_run:
        for folder in doomed:
            shutil.rmtree(folder, ignore_errors=True)
    return Freed(len(unneeded), size)
