"""A store in a folder."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from classmill.core.errors import StoreError
from classmill.store.backend import Listed, StoredFile
from classmill.store.files import damaged_error, matches, write_atomically


class FolderBackend:
    def __init__(self, path: str) -> None:
        self.root = Path(os.path.abspath(os.path.expanduser(path)))
        self.location = str(self.root)
        self.staging_area = self.root / "staging"

    @contextmanager
    def _doing(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot {verb} {self.root / key}: {error.strerror}.") from None

    def exists(self) -> bool:
        return os.path.isdir(self.root)

    def create(self) -> None:
        with self._doing("create the store", ""):
            self.root.mkdir(parents=True, exist_ok=True)

    def read(self, key: str) -> bytes | None:
        with self._doing("read", key), suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def write(self, key: str, data: bytes) -> str:
        with self._doing("write", key):
            write_atomically(self.root / key, data)
            return str((self.root / key).stat().st_mtime_ns)

    def read_versioned(self, key: str) -> tuple[bytes, str] | None:
        data = self.read(key)
        return None if data is None else (data, hashlib.sha256(data).hexdigest())

    def swap(self, key: str, data: bytes, version: str | None) -> str | None:
        from filelock import FileLock

        # The system drops the lock when its holder dies, so a killed writer blocks nobody.
        with self._doing("write", key), FileLock(self.root / f"{key}.lock"):
            current = self.read_versioned(key)
            if (current and current[1]) != version:
                return None
            write_atomically(self.root / key, data)
        return hashlib.sha256(data).hexdigest()

    def listing(self, folder: str) -> dict[str, Listed]:
        found, now = {}, time.time()
        with self._doing("list", folder), suppress(FileNotFoundError):
            for entry in list(os.scandir(self.root / folder)):
                with suppress(FileNotFoundError):
                    status = entry.stat()
                    listed = Listed(status.st_size, str(status.st_mtime_ns), now - status.st_mtime)
                    found[f"{folder}/{entry.name}"] = listed
        return found

    def folders(self, folder: str) -> list[str]:
        with self._doing("list", folder), suppress(FileNotFoundError):
            return [path.name for path in (self.root / folder).iterdir() if path.is_dir()]
        return []

    def staging_folder(self) -> Path:
        with self._doing("write", "staging"):
            (folder := self.staging_area / os.urandom(10).hex()).mkdir(parents=True)
        return folder

    def install(self, staged: Path, folder: str, last: str) -> None:
        target = self.root / folder
        with self._doing("write", folder):
            for path in filter(Path.is_file, staged.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            target.parent.mkdir(exist_ok=True)
            try:
                staged.rename(target)  # it refuses to replace a folder that holds anything
            except OSError:
                if not (target / last).exists():
                    raise

    def delete(self, key: str) -> None:
        with self._doing("delete", key):
            (self.root / key).unlink(missing_ok=True)

    def damaged(self, files: Sequence[StoredFile]) -> list[StoredFile]:
        return [file for file in files if not matches(self.read(file["key"]), file)]

    def local_paths(self, files: Sequence[StoredFile]) -> list[Path]:
        paths = [self.root / file["key"] for file in files]
        for file, path in zip(files, paths, strict=True):
            # A query cannot afford to hash every file, so it hashes those that were touched.
            with suppress(OSError):
                status = path.stat()
                if (status.st_size, str(status.st_mtime_ns)) == (file["size"], file["stamp"]):
                    continue
            if self.damaged([file]):
                raise damaged_error(self.location, file)
        return paths
