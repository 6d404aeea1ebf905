"""Tell whether an environment's folder is still as it was made."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

_SEAL, _SEALED = "seal", ("environment", "tree")
_LEAST_ROOM = 16 * 2**20


def _fingerprint(folder: Path) -> str:
    """Of each file's name, size and time. Python trusts its bytecode by the same."""
    found = []
    for top, _, names in (one for name in _SEALED for one in os.walk(folder / name)):
        place = os.path.relpath(top, folder)
        for name in names:
            about = os.lstat(f"{top}/{name}")
            found.append(f"{place}/{name} {about.st_size} {int(about.st_mtime)} {about.st_mode}")
    return hashlib.sha256(ascii(sorted(found)).encode()).hexdigest()


def seal(folder: Path, state: str) -> None:
    (folder / _SEAL).unlink(missing_ok=True)  # a copy shares its files with the original
    (folder / _SEAL).write_text(f"{state}\n{_fingerprint(folder)}")


def state_of(folder: Path) -> str | None:
    """What it was sealed with. None if it has changed since, or is not there."""
    with suppress(OSError, ValueError):
        state, fingerprint = (folder / _SEAL).read_text().split("\n")
        if fingerprint == _fingerprint(folder):
            return state
    return None


def lack_of_room(folder: Path) -> str | None:
    with suppress(OSError):
        if shutil.disk_usage(folder).free < _LEAST_ROOM:
            return f"the disk of the cache, {folder}, is full. Make room, or run `classmill gc`"
    return None
