"""Load a staged release for the gate. Texts become lengths and verdicts, to save memory."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from classmill.extract.pool import ParserPool
from classmill.extract.syntax.validity import compiles
from classmill.release.reading import row_groups
from classmill.store.frames import polars_schema
from classmill.store.release_schema import RELEASE_TABLES
from classmill.store.releases import Release

TEXTS = ("human_written_code", "class_skeleton", "context", "context_after", "signature")
_COMPILE_SECONDS = 600


def load_tables(
    folder: Path, release: Release, pool: ParserPool, tell: Callable[[str], None]
) -> dict[str, pl.DataFrame]:
    """The release's tables, read from its files so that the gate sees what a user will."""
    tables = {}
    for name, table in RELEASE_TABLES.items():
        parts = []
        for file in (file for file in release["files"] if file["table"] == name):
            for part in row_groups(folder / file["path"]):
                parts.append(_reduced(part, name, file["split"], pool))
                tell(f"checked {sum(map(len, parts)):,} rows of {name}")
        empty = pl.DataFrame(schema=polars_schema(table))
        tables[name] = pl.concat(parts or [_reduced(empty, name, None, pool)])
    return tables


def _reduced(part: pl.DataFrame, table: str, split: str | None, pool: ParserPool) -> pl.DataFrame:
    if table == "classes":
        calls = [(code or "",) for code in part["class_skeleton"]]
        verdicts = [result is True for result in pool.map(compiles, calls, _COMPILE_SECONDS)]
        part = part.with_columns(
            skeleton_compiles=pl.Series(verdicts, dtype=pl.Boolean),
            split_of_file=pl.lit(split, pl.String),
        )
    lengths = (pl.col(name).str.len_bytes() for name in TEXTS if name in part.columns)
    return part.with_columns(*lengths, pl.col(pl.List(pl.String)).list.len())
