"""A class is no newer than its code is in any other repository of the store."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

import polars as pl

from classmill.core.settings import Settings
from classmill.corpus.dating import stored_pieces
from classmill.corpus.history import History, latest_with_little, share_by
from classmill.extract.pieces import MOST_OLD, Pieces, keys_of
from classmill.extract.pool import ParserPool
from classmill.extract.worker import Failure
from classmill.store.frames import from_parquet
from classmill.store.manifest import Shard
from classmill.store.results import Row
from classmill.store.store import Store


def backdate_copied(rows: Sequence[Row], store: Store, settings: Settings) -> None:
    """Lowers `new_after` in the rows. A class is compared with one repository at a time."""
    if not (dated := [row for row in rows if row["new_after"]]):
        return
    pieces = [Pieces(row["human_written_code"]).telling() for row in dated]
    holders: dict[int, list[int]] = defaultdict(list)
    for number, own in enumerate(pieces):
        for piece in own.pieces:
            holders[piece.key].append(number)
    wanted, latest = pl.Series(list(holders), dtype=pl.UInt32), max(r["new_after"] for r in dated)
    with closing(ParserPool(settings.worker_count)) as parsers:
        for repository in store.manifest()["repositories"].values():
            if (shard := repository["shard"]) is None:
                continue
            if "pieces" in shard["files"]:
                found = stored_pieces(store, shard).filter(pl.col("key").is_in(wanted.implode()))
                seen_at = dict(found.select("key", "seen_at").rows())
            else:
                seen_at = _in_classes(store, shard, latest, parsers, settings.file_timeout)
            for number in {one for key in seen_at.keys() & holders.keys() for one in holders[key]}:
                row, shares = dated[number], pieces[number].shares_by(seen_at)
                is_other = row["repository_name"] != repository["name"]
                if is_other and row["new_after"] and share_by(shares, row["new_after"]) > MOST_OLD:
                    history = History.from_bytes(store.get(shard["files"]["history"]))
                    inspected = map(datetime.fromisoformat, history.read_whole)
                    row["new_after"] = latest_with_little(shares, inspected)


def _in_classes(
    store: Store, shard: Shard, latest: datetime, parsers: ParserPool, timeout: float
) -> dict[int, datetime]:
    """When each piece was first seen in a repository that was never dated, by its classes."""
    if not shard["files"].keys() >= {"classes", "history"}:
        return {}
    columns = ["human_written_code", "first_seen_at", "is_top_level"]
    classes = from_parquet(store.get(shard["files"]["classes"]), columns)
    old = classes.filter("is_top_level", pl.col("first_seen_at") <= latest)
    old = old.sort("first_seen_at", descending=True)
    found = parsers.map(keys_of, [(code,) for code in old["human_written_code"]], timeout)
    pairs = zip(found, old["first_seen_at"], strict=True)
    return {key: at for keys, at in pairs if not isinstance(keys, Failure) for key in keys}
