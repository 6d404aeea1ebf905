"""Parse what was fetched, in the pool's processes."""

from dataclasses import dataclass

from classmill.corpus.fetching import Fetched
from classmill.extract.file import extract_file, file_fingerprints, skipped
from classmill.extract.pool import ParserPool
from classmill.extract.records import FileFacts, SkippedFile
from classmill.extract.worker import Failure
from classmill.sources.snapshot import Snapshot


@dataclass(repr=False)
class Parsed:
    head: list[FileFacts | SkippedFile]
    fingerprints_at_cutoff: set[str]
    skipped_at_cutoff: list[SkippedFile]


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
    if isinstance(fetched.at_cutoff, Snapshot):
        _parse_at_cutoff(fetched.at_cutoff, known, parsed, pool, timeout)
    return parsed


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
