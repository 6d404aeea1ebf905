"""Give each class its dates, from its repository's history and the pieces that have stood there."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from classmill.corpus.history import History, share_by
from classmill.corpus.inspecting import PIECES, Place
from classmill.extract.pieces import Pieces
from classmill.extract.pool import ParserPool
from classmill.extract.worker import Failure
from classmill.store.frames import from_parquet, series_of
from classmill.store.manifest import Shard
from classmill.store.schema import CLASSES
from classmill.store.store import Store

Age = tuple[datetime | None, float | None]  # `new_after` and `old_share`
_DATED = ("first_seen_at", "written_after", "new_after", "old_share")


class Standing(NamedTuple):
    """Where a share of a class first stood."""

    seen_at: datetime
    revision: str | None
    path: str
    share: float


def stored_pieces(store: Store, shard: Shard | None) -> pl.DataFrame:
    file = shard["files"].get("pieces") if shard else None
    return from_parquet(store.get(file)) if file else pl.DataFrame(schema=PIECES)


def standings(code: str, pieces: pl.DataFrame) -> list[Standing]:
    """Where each share of a class's code first stood, oldest first."""
    own = Pieces(code)
    found = pieces.filter(pl.col("key").is_in(own.keys))
    places: dict[int, Place] = {
        key: (at, revision, path) for key, at, revision, path in found.rows()
    }
    return [Standing(*place, share) for place, share in own.shares_by(places)]


def with_dates(
    classes: pl.DataFrame,
    history: History,
    pieces: pl.DataFrame,
    known: dict[str, Age],
    pool: ParserPool,
    timeout: float,
) -> pl.DataFrame:
    """The classes with their date columns. `known` has ages that still hold, by fingerprint."""
    keys = classes.select("fingerprint", "name", "file_path").rows()
    dates = [history.dates(*key) for key in keys]
    ages: list[Age] = [(None, None)] * len(keys)
    if history.read_whole:
        first, codes = datetime.fromisoformat(history.read_whole[-1]), classes["human_written_code"]
        ages = [known.get(key[0], (None, 1.0)) for key in keys]
        younger = (n for n, one in enumerate(dates) if (one.first_seen_at or first) > first)
        open_rows = [n for n in younger if keys[n][0] not in known]
        seen_at = dict(zip(pieces["key"].to_list(), pieces["seen_at"].to_list(), strict=True))
        found = pool.map(Pieces, [(codes[n],) for n in open_rows], timeout)
        for row, own in zip(open_rows, found, strict=True):
            if not isinstance(own, Failure):
                shares = own.shares_by(seen_at)
                ages[row] = history.new_after(shares, *keys[row]), share_by(shares, first)
    by_name = dict(zip(_DATED, [*zip(*dates, strict=True), *zip(*ages, strict=True)], strict=True))
    dated = (series_of(one, by_name[one.name]) for one in CLASSES.columns if one.name in by_name)
    return classes.with_columns(dated).select(CLASSES.names)
