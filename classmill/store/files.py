"""Checksums and atomic writes, for both kinds of store."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from classmill.core.errors import ClassmillError, DamagedFileError, UsageError
from classmill.store.backend import StoredFile


def matches(data: bytes | None, file: StoredFile) -> bool:
    return data is not None and hashlib.sha256(data).hexdigest() == file["sha256"]


def damaged_error(location: str, file: StoredFile) -> DamagedFileError:
    advice = {
        "releases": "Restore it from a backup",
        "results": "Restore it from a backup, or repeat the command that made it",
    }.get(file["key"].partition("/")[0], "Run `classmill refresh` to rebuild it")
    return DamagedFileError(f"{location}/{file['key']} is missing or damaged. {advice}.")


def write_atomically(path: Path, data: bytes) -> None:
    with opened_atomically(path) as file:
        file.write(data)


def require_writable(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"Cannot write {path}: it exists, and is not a file.")
    folder = next(one for one in path.resolve().parents if os.path.exists(one))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ClassmillError(f"Cannot write {path}: {folder} is no folder that you may write to.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that the user asked for. It appears whole when the block ends, or not at all."""
    require_writable(path)
    try:
        with opened_atomically(path.resolve()) as file:
            yield file
    except OSError as error:
        raise ClassmillError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextlib.contextmanager
def opened_atomically(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"--out: {folder} exists, and is not an empty folder. Name a new one.")


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A path to make a folder at, which then takes that place, whole or not at all."""
    require_empty(path := path.absolute())
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if path.exists():  # it may be the working folder
            for one in list(draft.iterdir()):
                one.rename(path / one.name)
        else:
            draft.rename(path)
    except OSError as error:
        raise ClassmillError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
