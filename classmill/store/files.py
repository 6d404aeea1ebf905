"""Checksums and atomic writes, for both kinds of store."""

import contextlib
import hashlib
import os
from pathlib import Path

from classmill.errors import DamagedFileError
from classmill.store.backend import StoredFile


def matches(data: bytes | None, file: StoredFile) -> bool:
    return data is not None and hashlib.sha256(data).hexdigest() == file["sha256"]


def damaged_error(location: str, file: StoredFile) -> DamagedFileError:
    return DamagedFileError(
        f"{location}/{file['key']} is missing or damaged. Run `classmill refresh` to rebuild it."
    )


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
