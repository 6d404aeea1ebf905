"""Read the Python files out of an sdist or a wheel, without writing any of them to disk."""

import bz2
import gzip
import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple

from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.snapshot import MIB, Revision, Snapshot, TreeFile, is_wanted, too_large

MAX_MEMBERS = 500_000

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, UnicodeDecodeError),
)


class _Member(NamedTuple):
    name: str
    size: int
    is_link: bool
    read: Callable[[], bytes] | None  # None for a folder or a device
    mode: int = 0
    leads_to: str = ""  # of a symbolic link in a tar file


def read_archive(
    file: IO[bytes], revision: Revision, settings: Settings, is_wheel: bool
) -> Snapshot:
    found = Snapshot(revision, settings)
    top_folders, unpacked = set(), 0
    try:
        for count, member in enumerate(_members(file, settings)):
            path = _checked_path(member.name)
            unpacked += member.size
            if unpacked > settings.max_source_mib * MIB:
                raise too_large(settings, "the archive unpacks to")
            if count >= MAX_MEMBERS:
                raise SourceError(f"refused: the archive has more than {MAX_MEMBERS:,} members.")
            if member.read is not None or member.is_link:
                top_folders.add(path[: path.find("/") + 1])
            if not is_wanted(path):
                continue
            if member.is_link:
                found.add_link(path, os.fsencode(member.leads_to))
            elif member.read is not None and found.admit(path, member.size):
                found.add(path, member.read())
    except _DAMAGE as error:
        raise SourceError(f"the archive is damaged: {error}") from None
    if is_wheel or len(top_folders) != 1 or "" in top_folders:
        return found
    found.files, found.license_files = (
        {path.partition("/")[2]: data for path, data in files.items()}
        for files in (found.files, found.license_files)
    )
    skipped = [one._replace(path=one.path.partition("/")[2]) for one in found.skipped.values()]
    found.skipped = {one.path: one for one in skipped}
    return found


def files_in_archive(file: IO[bytes], settings: Settings, is_wheel: bool) -> list[TreeFile]:
    found = []
    try:
        for member in islice(_members(file, settings), MAX_MEMBERS):
            path = _checked_path(member.name)
            if member.leads_to:
                found.append(TreeFile(path, stat.S_IFLNK, os.fsencode(member.leads_to)))
            elif member.read is not None and not member.is_link:
                found.append(TreeFile(path, member.mode, member.read()))
    except _DAMAGE as error:
        raise SourceError(f"the archive is damaged: {error}") from None
    top_folders = {one.path[: one.path.find("/") + 1] for one in found}
    if is_wheel or len(top_folders) != 1 or "" in top_folders:
        return found
    return [one._replace(path=one.path.partition("/")[2]) for one in found]


def _checked_path(name: str) -> str:
    portable = name.replace("\\", "/")
    if portable.startswith("/") or ".." in portable.split("/"):
        raise SourceError(f"refused: the archive's member {name!r} lies outside it.")
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _members(file: IO[bytes], settings: Settings) -> Iterator[_Member]:
    file.seek(0)
    magic = file.read(2)
    file.seek(0)
    if magic == b"PK":
        with zipfile.ZipFile(file) as archive:
            if sum(info.file_size for info in archive.infolist()) > settings.max_source_mib * MIB:
                raise too_large(settings, "the archive unpacks to")
            for info in archive.infolist():
                read = None if info.is_dir() else partial(_read_zipped, archive, info)
                yield _Member(
                    info.filename, info.file_size, stat.S_ISLNK(info.external_attr >> 16), read
                )
        return
    stream = _DECOMPRESSORS[magic](file) if magic in _DECOMPRESSORS else file
    with tarfile.open(fileobj=_Limited(stream, settings), mode="r:") as tar:
        for entry in tar:
            content = tar.extractfile(entry) if entry.isreg() else None
            is_link = entry.issym() or entry.islnk()
            reader, target = content.read if content else None, entry.linkname
            yield _Member(
                entry.name, entry.size, is_link, reader, entry.mode, target if entry.issym() else ""
            )


def _read_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    with archive.open(info) as member:
        # With a size given, a member that understates its own is not inflated any further.
        return member.read(info.file_size + 1)


class _Limited(io.BufferedIOBase):
    """Stops a huge tar header, which `tarfile` reads whole before it shows us the member."""

    def __init__(self, stream: IO[bytes], settings: Settings) -> None:
        self.stream = stream
        self.settings = settings

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self.settings.max_source_mib * MIB - self.tell():
            raise too_large(self.settings, "the archive unpacks to")
        return self.stream.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.stream.seek(offset, whence)

    def tell(self) -> int:
        return self.stream.tell()
