"""The few operations that a store needs from a folder or a bucket."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypedDict


class StoredFile(TypedDict):
    key: str
    size: int
    sha256: str
    stamp: str  # changes whenever the file is written: a modification time or an ETag


class Listed(NamedTuple):
    size: int
    stamp: str
    age: float  # seconds since it was written


class Backend(Protocol):
    location: str
    staging_area: Path

    def exists(self) -> bool: ...

    def create(self) -> None: ...

    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, data: bytes) -> str:
        """Writes all of the data or none of it, and returns the file's stamp."""

    def read_versioned(self, key: str) -> tuple[bytes, str] | None: ...

    def swap(self, key: str, data: bytes, version: str | None) -> str | None:
        """Write only if the key is still at that version, or absent for None.

        Returns the new version, or None if another writer came first.
        """

    def listing(self, folder: str) -> dict[str, Listed]: ...

    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly inside it."""

    def staging_folder(self) -> Path:
        """A new local folder, from which `install` is cheap. `gc` deletes one that is left."""

    def install(self, staged: Path, folder: str, last: str) -> None:
        """Make the staged files the folder's, unless it has the file `last`, which comes last."""

    def delete(self, key: str) -> None: ...

    def damaged(self, files: Sequence[StoredFile]) -> list[StoredFile]:
        """The files that are missing or have changed."""

    def local_paths(self, files: Sequence[StoredFile]) -> list[Path]:
        """Where they can be opened on this machine. Raises for one that is seen to be damaged."""
