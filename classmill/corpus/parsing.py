"""Parse what was fetched, in the pool's processes."""

from dataclasses import dataclass

from classmill.corpus.fetching import Fetched
from classmill.extract.file import extract_file, file_fingerprints, skipped
from classmill.extract.licenses import UNKNOWN
from classmill.extract.licenses.folders import (
    FolderLicenses,
    files_to_read,
    folder_covered,
    read_license,
)
from classmill.extract.pool import ParserPool
from classmill.extract.records import FileFacts, SkippedFile
from classmill.extract.worker import Failure
from classmill.sources.snapshot import Snapshot


@dataclass(repr=False)
class Parsed:
    head: list[FileFacts | SkippedFile]
    fingerprints_at_cutoff: set[str]
    skipped_at_cutoff: list[SkippedFile]
    licenses: FolderLicenses | None = None


def parse(fetched: Fetched, pool: ParserPool, timeout: float) -> Parsed:
    parsed = Parsed([], set(), [])
    known: dict[bytes, list[str]] = {}
    if fetched.head is not None:
        # The largest first, so that no worker is left alone with one at the end.
        files = sorted(fetched.head.files.items(), key=lambda file: -len(file[1]))
        for file, result in zip(files, pool.map(extract_file, files, timeout), strict=True):
            parsed.head.append(skipped(*file, *result) if isinstance(result, Failure) else result)
            if isinstance(result, FileFacts) and fetched.at_cutoff is not None:
                known[file[1]] = [facts.values["fingerprint"] for facts in result.classes]
        parsed.head += fetched.head.skipped.values()
        parsed.licenses = _read_licenses(fetched.head, pool, timeout)
    if isinstance(fetched.at_cutoff, Snapshot):
        _parse_at_cutoff(fetched.at_cutoff, known, parsed, pool, timeout)
    return parsed


def _read_licenses(head: Snapshot, pool: ParserPool, timeout: float) -> FolderLicenses:
    found: dict[str, str] = {}
    for paths in files_to_read(list(head.license_files), list(head.files)):
        so_far = FolderLicenses(found)
        calls = [
            (p, head.license_files[p]) for p in paths if not so_far.is_known(folder_covered(p))
        ]
        for (path, _), result in zip(calls, pool.map(read_license, calls, timeout), strict=True):
            if result is not None:
                found[path] = UNKNOWN if isinstance(result, Failure) else result
    return FolderLicenses(found)


def _parse_at_cutoff(
    then: Snapshot, known: dict[bytes, list[str]], parsed: Parsed, pool: ParserPool, timeout: float
) -> None:
    parsed.skipped_at_cutoff += then.skipped.values()
    for data in then.files.values():
        parsed.fingerprints_at_cutoff.update(known.get(data, ()))
    files = [file for file in then.files.items() if file[1] not in known]
    for file, result in zip(files, pool.map(file_fingerprints, files, timeout), strict=True):
        if isinstance(result, Failure):
            parsed.skipped_at_cutoff.append(skipped(*file, *result))
        elif isinstance(result, SkippedFile):
            parsed.skipped_at_cutoff.append(result)
        else:
            parsed.fingerprints_at_cutoff.update(result)
