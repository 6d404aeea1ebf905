"""A release's files, written to a folder of their own before anything is published."""

import hashlib
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from classmill.store.frames import polars_schema
from classmill.store.releases import ReleaseFile
from classmill.store.schema import Table

# The Hub's viewer wants row groups under 100 MB. They are also what a reader holds in memory.
_GROUP_BYTES = 32 * 2**20
_GROUP_ROWS = 20_000
_GROUPS_PER_FILE = 32


def file_record(folder: Path, path: str) -> ReleaseFile:
    with (folder / path).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    size = (folder / path).stat().st_size
    return ReleaseFile(path=path, size=size, sha256=checksum, table=None, split=None, rows=None)


class TableWriter:
    """The bytes depend on the rows alone, and not on the batches in which they arrive."""

    def __init__(self, folder: Path, table: Table, split: str | None = None) -> None:
        self._folder, self._table, self._split = folder, table, split
        self._stem = split or table.name
        self._pending = pl.DataFrame(schema=polars_schema(table))
        self._writer: pq.ParquetWriter | None = None
        self._groups = self._rows = 0
        self._files: list[ReleaseFile] = []
        (folder / "data").mkdir(exist_ok=True)
        self._path = folder / "data" / f"{self._stem}.partial"

    def write(self, frame: pl.DataFrame) -> None:
        self._pending = pl.concat([self._pending, frame.select(self._table.names)])
        while (size := self._next_group()) < len(self._pending):
            self._write_group(size)

    def _next_group(self) -> int:
        lengths = pl.sum_horizontal(pl.col(pl.String).str.len_bytes().cast(pl.Int64))
        fitting = self._pending.head(_GROUP_ROWS).select((lengths.cum_sum() <= _GROUP_BYTES).sum())
        return max(int(fitting.item()), 1)

    def _write_group(self, size: int) -> None:
        group, self._pending = self._pending.head(size), self._pending.slice(size)
        table = group.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        if self._writer is None:
            self._writer = pq.ParquetWriter(
                self._path,
                table.schema,
                compression="zstd",
                write_page_index=True,
                use_content_defined_chunking=True,
                store_schema=False,
            )
        self._writer.write_table(table)
        self._groups, self._rows = self._groups + 1, self._rows + size
        if self._groups == _GROUPS_PER_FILE:
            self._close_file()

    def _close_file(self) -> None:
        if self._writer is None:
            return
        self._writer.close()
        record = file_record(self._folder, f"data/{self._path.name}")
        # Named by content, so that two writers of one release cannot overwrite each other.
        record["path"] = f"data/{self._stem}-{len(self._files):05}-{record['sha256'][:12]}.parquet"
        self._path.rename(self._folder / record["path"])
        record["table"], record["split"], record["rows"] = self._table.name, self._split, self._rows
        self._files.append(record)
        self._writer, self._groups, self._rows = None, 0, 0

    def close(self) -> list[ReleaseFile]:
        """A table without rows has no file: `datasets` cannot load an empty one."""
        if len(self._pending):
            self._write_group(len(self._pending))
        self._close_file()
        return self._files


def write_table(folder: Path, table: Table, frame: pl.DataFrame) -> list[ReleaseFile]:
    writer = TableWriter(folder, table)
    writer.write(frame)
    return writer.close()
