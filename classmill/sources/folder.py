"""A plain folder as a source."""

import hashlib
import os
import stat
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path

from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.snapshot import (
    MIB,
    NoSnapshot,
    Note,
    Revision,
    Snapshot,
    TreeFile,
    is_wanted,
)


class Folder:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = path
        self.settings = settings

    def is_at(self, revision: str | None) -> bool:
        return self.head().id == revision

    def head(self) -> Revision:
        return self._snapshot.revision

    def read(self, revision: Revision) -> Snapshot:  # noqa: ARG002
        return self._snapshot

    def files(self, revision: Revision, _note: Note = lambda _: None) -> Iterator[TreeFile]:  # noqa: ARG002
        for folder, folders, names in os.walk(self.path):
            links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
            # Such a folder holds this machine's environments and stores, and none of the project.
            marks = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "manifest.json.lock")
            folders[:] = [
                name
                for name in folders
                if name != ".git" and not any(Path(folder, name, one).exists() for one in marks)
            ]
            for path in (Path(folder, name) for name in (*names, *links) if name != ".env"):
                mode, relative = path.lstat().st_mode, path.relative_to(self.path).as_posix()
                if stat.S_ISLNK(mode):
                    yield TreeFile(relative, mode, os.fsencode(path.readlink()))
                elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                    with path.open("rb") as file:
                        data = file.read(int(self.settings.max_source_mib * MIB) + 1)
                    yield TreeFile(relative, mode, data)

    def as_of(self, moment: datetime) -> NoSnapshot:  # noqa: ARG002
        return NoSnapshot.UNKNOWN

    def started_at(self) -> None:
        """A folder has no history."""

    def close(self) -> None:
        self.__dict__.pop("_snapshot", None)

    @cached_property
    def _snapshot(self) -> Snapshot:
        if not os.path.lexists(self.path):
            hint = f"For a package, write pypi:{self.path.name}; for GitHub, owner/name."
            raise SourceError(f"there is no folder {self.path}. {hint}")
        snapshot = Snapshot(Revision(None), self.settings)
        pending = [""]
        while pending:
            folder = pending.pop()
            try:
                with os.scandir(self.path / folder) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            pending += [] if entry.name == ".git" else [f"{folder}{entry.name}/"]
                        elif is_wanted(folder + entry.name):
                            _read_entry(entry, folder + entry.name, snapshot)
            except OSError as error:
                if not folder:
                    raise SourceError(f"cannot read {self.path}: {error.strerror}.") from None
                snapshot.skip(folder, "unreadable", str(error.strerror))
        digest = hashlib.sha256()
        for path, data in sorted((snapshot.files | snapshot.license_files).items()):
            digest.update(f"{path}\0{len(data)}\0".encode())
            digest.update(data)
        skipped = sorted((one.path, one.reason, one.detail) for one in snapshot.skipped.values())
        digest.update(ascii(skipped).encode())
        snapshot.revision = Revision(digest.hexdigest()[:40])
        return snapshot


def _read_entry(entry: os.DirEntry[str], path: str, snapshot: Snapshot) -> None:
    try:
        if entry.is_symlink():
            snapshot.add_link(path, os.fsencode(os.readlink(entry)))
        elif not entry.is_file():
            snapshot.skip(path, "not_a_file", "a pipe, socket or device")
        elif snapshot.admit(path, entry.stat().st_size):
            with open(entry.path, "rb") as file:
                snapshot.add(path, file.read())
    except OSError as error:
        snapshot.skip(path, "unreadable", str(error.strerror))
