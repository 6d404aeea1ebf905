"""A source's Python files at one revision, and the interface that each kind of source offers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import NamedTuple, Protocol

from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.extract.licenses.folders import may_state_license
from classmill.extract.records import SkippedFile
from classmill.sources.spec import printable_path

MIB = 2**20
_MAX_LICENSE_BYTES = MIB


@dataclass(frozen=True)
class Revision:
    id: str | None  # None for a repository without commits
    commit_sha: str | None = None
    committed_at: datetime | None = None


@dataclass(repr=False)
class Snapshot:
    revision: Revision
    settings: Settings
    files: dict[str, bytes] = field(default_factory=dict)
    skipped: dict[str, SkippedFile] = field(default_factory=dict)
    license_files: dict[str, bytes] = field(default_factory=dict)
    size: int = 0

    def admit(self, path: str, size: int) -> bool:
        """Whether to read a file of that size. One that is too large is noted as skipped."""
        if not is_python(path) and size > _MAX_LICENSE_BYTES:
            self.skip(path, "too_large", "")
            return False
        if size > self.settings.max_file_mib * MIB:
            limit = f"{self.settings.max_file_mib:g} MiB"
            self.skip(path, "too_large", f"{size:,} bytes, over the limit of {limit}")
            return False
        self.size += size
        if self.size > self.settings.max_source_mib * MIB:
            raise too_large(self.settings, "its Python files add up to")
        return True

    def add(self, path: str, data: bytes) -> None:
        path = printable_path(path)
        self.skipped.pop(path, None)
        (self.files if is_python(path) else self.license_files)[path] = data

    def skip(self, path: str, reason: str, detail: str) -> None:
        path = printable_path(path)
        if not is_python(path) and may_state_license(path):
            self.license_files[path] = b""  # there is a licence, but not one that we know
            return
        self.files.pop(path, None)
        is_file = reason not in ("symlink", "submodule", "not_a_file")
        self.skipped[path] = SkippedFile(path, reason, detail, None if is_file else [])

    def add_link(self, path: str, leads_to: bytes) -> None:
        """Where a licence file leads is all that is read of it."""
        if is_python(path):
            self.skip(path, "symlink", "links are never followed")
        else:
            self.add(path, leads_to)


class TreeFile(NamedTuple):
    path: str
    mode: int  # as `stat` has it
    data: bytes  # of a link, where it leads


class NoSnapshot(Enum):
    HISTORY_IS_YOUNGER = "the source's history starts after that date"
    UNKNOWN = "the history that can be seen does not reach that date"


Note = Callable[[str], None]  # is told what is left out


class Origin(Protocol):
    """An opened source. Only `read`, `files` and `as_of` move much data."""

    def is_at(self, revision: str | None) -> bool:
        """Whether that is still the head, found out as cheaply as the source allows."""

    def head(self) -> Revision: ...

    def read(self, revision: Revision) -> Snapshot: ...

    def files(self, revision: Revision, note: Note = ..., /) -> Iterator[TreeFile]:
        """Every file of the revision, with its tests, data and build files."""

    def as_of(self, moment: datetime) -> Revision | NoSnapshot:
        """The head as it stood at that moment."""

    def started_at(self) -> datetime | None:
        """The date of its first revision, once `as_of` has found its history to be younger."""

    def close(self) -> None: ...


def is_python(path: str) -> bool:
    return path.endswith(".py")


def is_wanted(path: str) -> bool:
    return is_python(path) or may_state_license(path)


def too_large(settings: Settings, what: str) -> SourceError:
    limit = f"{settings.max_source_mib:g} MiB"
    return SourceError(f"refused: {what} more than {limit}. Raise max_source_mib to take it.")
