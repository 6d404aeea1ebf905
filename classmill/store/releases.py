"""Releases in a store. Each is a folder that counts once its manifest is there."""

import hashlib
import json
import re
from typing import Any, TypedDict

from classmill.core.dates import now
from classmill.core.errors import ClassmillError, DamagedFileError, StoreError, UsageError
from classmill.store.backend import StoredFile
from classmill.store.store import Store

FORMAT_VERSION = 1
FOLDER = "releases"
MANIFEST_NAME = "manifest.json"
CARD_NAME = "README.md"
SPLITS = ("train", "validation", "test")
# It must also serve as a git tag on the Hub.
_NAME = re.compile(r"(?!.*\.\.)(?!.*\.lock$)[A-Za-z0-9](?:[\w.-]{0,78}[A-Za-z0-9])?", re.A)


class ReleaseFile(TypedDict):
    path: str
    size: int
    sha256: str
    table: str | None  # None for the card
    split: str | None
    rows: int | None


class ReleaseSource(TypedDict):
    repository_name: str
    url: str | None
    github_id: int | None
    revision: str | None
    commit_sha: str | None
    split: str | None  # None if none of its classes was kept
    licenses: dict[str, int]  # its kept classes by licence


class Release(TypedDict):
    format_version: int
    name: str
    metrics_source: str  # "classmill", or "published" for an imported corpus
    created_at: str
    settings: dict[str, Any]
    versions: dict[str, str]
    counts: dict[str, Any]
    profile: dict[str, float]  # what the next release's drift is measured from
    sources: list[ReleaseSource]
    files: list[ReleaseFile]


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a release. Use up to 80 letters, digits, dots, hyphens and "
            "underscores, with a letter or digit at each end, such as v1.0."
        )


def scheduled_name(prefix: str) -> str:
    return f"{prefix}-{now():%Y%m%d-%H%M%S}"


def key_of(name: str, path: str = MANIFEST_NAME) -> str:
    return f"{FOLDER}/{name}/{path}"


def location_of(store: Store, name: str) -> str:
    return f"{store.location}/{FOLDER}/{name}"


def name_taken(store: Store, name: str) -> ClassmillError:
    return ClassmillError(
        f"{store.location} has a release {name} already, and a release never changes. "
        "Choose another name."
    )


def require_free_name(store: Store, name: str) -> None:
    check_name(name)
    if store.backend.read(key_of(name)) is not None:
        raise name_taken(store, name)


def manifest_bytes(release: Release) -> bytes:
    """It ends with a checksum of all the rest, so that a change to the manifest shows too."""
    checksum = hashlib.sha256(json.dumps(release).encode()).hexdigest()
    return (json.dumps({**release, "sha256": checksum}, indent=1) + "\n").encode()


def release_names(store: Store) -> list[str]:
    folders = (name for name in store.backend.folders(FOLDER) if _NAME.fullmatch(name))
    return sorted(
        name for name in folders if key_of(name) in store.backend.listing(f"{FOLDER}/{name}")
    )


def load_release(store: Store, name: str) -> Release:
    check_name(name)
    data = store.backend.read(key_of(name))
    if data is None:
        known = ", ".join(release_names(store)) or "none"
        raise ClassmillError(f"{store.location} has no release {name}. Its releases: {known}.")
    try:
        fields = json.loads(data)
        del fields["sha256"]
        release: Release = fields
        is_intact = manifest_bytes(release) == data
        is_newer = release["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        is_intact = is_newer = False
    if is_newer:
        raise StoreError(
            f"{store.location}/{key_of(name)} has format version {release['format_version']}, and "
            f"this classmill reads versions up to {FORMAT_VERSION}. Upgrade classmill to open it."
        )
    if not is_intact:
        raise DamagedFileError(
            f"{store.location}/{key_of(name)} has been changed. Restore it from a backup."
        )
    release["name"] = name  # its folder may have been copied in under another
    return release


def all_releases(store: Store) -> list[Release]:
    """The store's releases, oldest first."""
    releases = [load_release(store, name) for name in release_names(store)]
    return sorted(releases, key=lambda release: release["created_at"])


def stored_files(release: Release, table: str | None = None) -> list[StoredFile]:
    """Its files, or one table's. They have no stamp, so they are hashed whenever opened."""
    return [
        StoredFile(
            key=key_of(release["name"], f["path"]), size=f["size"], sha256=f["sha256"], stamp=""
        )
        for f in release["files"]
        if table in (None, f["table"])
    ]
