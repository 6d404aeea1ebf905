"""Where the cache keeps what environments are made of."""

from pathlib import Path

from classmill.core.settings import Settings
from classmill.store.journal import digest
from classmill.store.store import Store


def downloads_folder(settings: Settings) -> Path:
    return Path(settings.cache).expanduser() / "downloads"


def projects_folder(store: Store, settings: Settings) -> Path:
    return Path(settings.cache).expanduser().absolute() / "projects" / digest(store.location)
