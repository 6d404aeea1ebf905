"""Note what a source held at each date: its classes, and the pieces of all its code."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from classmill.corpus.fetching import Fetched
from classmill.corpus.history import History
from classmill.corpus.parsing import require_few_crashes
from classmill.extract.file import skipped
from classmill.extract.pool import ParserPool
from classmill.extract.records import SkippedFile
from classmill.extract.versions import Read, Version, read_keys, read_versions
from classmill.extract.worker import Failure
from classmill.sources.snapshot import Snapshot

# Each piece, and where it first stood.
PIECES = pl.Schema(
    {"key": pl.UInt32(), "seen_at": pl.Datetime("us"), "revision": pl.String(), "path": pl.String()}
)
Place = tuple[datetime, str | None, str]


def pieces_frame(found: Iterable[tuple[Iterable[int], Place]]) -> pl.DataFrame:
    rows = [(sorted(keys), place) for keys, place in found]
    places = pl.DataFrame([place for _, place in rows], list(PIECES.items())[1:], orient="row")
    numbers = [number for number, (keys, _) in enumerate(rows) for _ in keys]
    keys = pl.Series("key", [key for own, _ in rows for key in own], pl.UInt32)
    return places[pl.Series(numbers, dtype=pl.UInt32)].insert_column(0, keys)


def earliest(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    ordered = pl.concat(frames).sort("seen_at", "path", "key")
    return ordered.unique("key", keep="first", maintain_order=True)


def inspect(
    fetched: Fetched,
    classes: pl.DataFrame | None,
    read_before: str | None,
    history: History,
    pool: ParserPool,
    timeout: float,
) -> tuple[pl.DataFrame, bool]:
    """Add each fetched date to the history.

    Gives the pieces that `read_before` lacked, and whether those of every file could be read.
    """
    snapshots = {at: one for at, one in sorted(fetched.then.items()) if isinstance(one, Snapshot)}
    head_date, at_head = max(snapshots), defaultdict(list)
    rows = (
        () if classes is None else classes.select("file_path", "start_line", "fingerprint").rows()
    )
    for path, line, fingerprint in rows:
        at_head[path].append((line, fingerprint))
    dates: dict[str, dict[bytes, list[datetime]]] = defaultdict(lambda: defaultdict(list))
    for moment, snapshot in snapshots.items():
        for path, data in snapshot.files.items():
            dates[path][data].append(moment)
    known = {at for at, one in snapshots.items() if one.revision.id == read_before}

    def version_of(path: str, data: bytes, moments: list[datetime]) -> Version:
        own = at_head.get(path) if moments[-1] == head_date else None
        needs_classes = moments[0] != head_date or (own is not None and len(dates[path]) > 1)
        is_asked = not (fetched.months | known).issuperset(moments)
        return Version(len(data), moments[0] not in known, needs_classes, is_asked, own)

    def is_unchanged(path: str) -> bool:
        (data, moments), *others = dates[path].items()
        return not others and moments[0] in known and (path in at_head or b"class" not in data)

    lost_since = datetime.max

    def without_parser(path: str, data: bytes, failure: Failure) -> Read:
        nonlocal lost_since
        first = dates[path][data][0]
        [keys] = [set[int]()] if first in known else pool.map(read_keys, [(data,)], timeout)
        if isinstance(keys, Failure):
            keys, lost_since = set(), min(lost_since, first)
        return Read(keys, skipped(path, data, *failure))

    calls = [
        (path, [version_of(path, *one) for one in own.items()], b"".join(own))
        for path, own in dates.items()
        if not is_unchanged(path)
    ]
    calls.sort(key=lambda call: -len(call[-1]))
    unread = {moment: list(one.skipped.values()) for moment, one in snapshots.items()}
    pieces, results = [], pool.map(read_versions, calls, timeout)
    require_few_crashes(results, len(dates))
    for (path, _, _), found in zip(calls, results, strict=True):
        if isinstance(found, Failure):
            reads = [without_parser(path, data, found) for data in dates[path]]
        else:
            reads = found
        for moments, read in zip(dates[path].values(), reads, strict=True):
            revision = snapshots[moments[0]].revision
            pieces.append((read.keys, (revision.committed_at or moments[0], revision.id, path)))
            if isinstance(read.classes, SkippedFile):
                for moment in moments:
                    unread[moment].append(read.classes)
            else:
                history.see(read.classes, revision.committed_at or moments[0])
    for moment, then in snapshots.items():
        as_of = fetched.date_shown(moment, then)
        if moment != head_date:
            history.inspected(as_of, unread[moment])
        if moment < lost_since:  # from then on, any code may be what that file held
            history.has_pieces_of(as_of)
    return pieces_frame(pieces), lost_since == datetime.max
