"""Parse what was fetched, in the pool's processes."""

from dataclasses import dataclass

from classmill.extract.file import extract_file, skipped
from classmill.extract.licenses import UNKNOWN
from classmill.extract.licenses.folders import FolderLicenses, files_to_read, read_license
from classmill.extract.pool import ParserPool
from classmill.extract.records import FileFacts, SkippedFile
from classmill.extract.worker import Failure
from classmill.sources.snapshot import Snapshot


@dataclass(repr=False)
class Parsed:
    head: list[FileFacts | SkippedFile]
    licenses: FolderLicenses


def parse(head: Snapshot, pool: ParserPool, timeout: float) -> Parsed:
    # The largest first, so that no worker is left alone with one at the end.
    files = sorted(head.files.items(), key=lambda file: -len(file[1]))
    results = zip(files, pool.map(extract_file, files, timeout), strict=True)
    facts = [skipped(*file, *one) if isinstance(one, Failure) else one for file, one in results]
    return Parsed([*facts, *head.skipped.values()], _read_licenses(head, pool, timeout))


def _read_licenses(head: Snapshot, pool: ParserPool, timeout: float) -> FolderLicenses:
    files = head.files | head.license_files
    calls = [(path, files[path]) for path in files_to_read(files, head.files)]
    results = zip(calls, pool.map(read_license, calls, timeout), strict=True)
    return FolderLicenses(
        {path: UNKNOWN if isinstance(one, Failure) else one for (path, _), one in results if one}
    )
