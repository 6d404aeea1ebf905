"""Parse what was fetched, in the pool's processes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from classmill.core.errors import SourceError
from classmill.extract.file import extract_file, skipped
from classmill.extract.licenses.folders import FolderLicenses, read_licenses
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
    results = pool.map(extract_file, files, timeout)
    require_few_crashes(results, sum(1 for _, data in files if data.strip()))
    pairs = zip(files, results, strict=True)
    facts = [skipped(*file, *one) if isinstance(one, Failure) else one for file, one in pairs]
    licenses = read_licenses(head.files | head.license_files, head.files, pool, timeout)
    return Parsed([*facts, *head.skipped.values()], licenses)


def require_few_crashes(results: Sequence[object], files: int) -> None:
    """If most files crash, the fault is ours or this machine's, and what is left would mislead."""
    crashes = Counter(r.detail for r in results if isinstance(r, Failure) and r.reason == "crashed")
    if crashes.total() > files / 2:
        [(cause, count)] = crashes.most_common(1)
        raise SourceError(
            f"the parser crashed on {crashes.total():,} of {files:,} files, on {count:,} with "
            f"{cause}. Try another Python, and report this as a fault of classmill."
        )
