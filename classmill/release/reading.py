"""Read a store's shards and a release's files in a fixed order, a few at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from classmill.store.frames import read_table
from classmill.store.manifest import Manifest
from classmill.store.schema import SHARD_TABLES
from classmill.store.store import Store

_BATCH_BYTES = 48 * 2**20


def row_groups(path: Path) -> Iterator[pl.DataFrame]:
    with pq.ParquetFile(path) as reader:
        for group in range(reader.num_row_groups):
            yield pl.DataFrame(reader.read_row_group(group))


def shard_batches(
    store: Store,
    manifest: Manifest,
    table: str,
    names: Iterable[str] | None = None,
    columns: list[str] | None = None,
) -> Iterator[pl.DataFrame]:
    """A table's rows in batches, in order of repository, path and line."""
    wanted = None if names is None else set(names)
    frames, size = [], 0.0
    for repository in sorted(manifest["repositories"].values(), key=lambda one: one["name"]):
        shard = repository["shard"]
        if shard and table in shard["files"] and (wanted is None or repository["name"] in wanted):
            frames.append(
                read_table(store.get(shard["files"][table]), SHARD_TABLES[table], columns)
            )
            if (size := size + frames[-1].estimated_size()) >= _BATCH_BYTES:
                yield pl.concat(frames)
                frames, size = [], 0
    if frames:
        yield pl.concat(frames)
