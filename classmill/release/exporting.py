"""Write a release in the forms that other tools read."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from classmill.core.errors import UsageError
from classmill.core.markdown import fenced
from classmill.llm.prompting import Prompts
from classmill.problems.code import has_method_to_write
from classmill.release.reading import row_groups
from classmill.store.files import replacing
from classmill.store.release_schema import OPENCLASSGEN
from classmill.store.releases import Release, stored_files
from classmill.store.store import Store

_SFT_COLUMNS = ("class_id", "name", "split", "class_skeleton", "human_written_code")


def path_prefix() -> pl.Expr:
    """The paper's paths start with the folder that it cloned into, `owner_repo/`."""
    return pl.col("repository_name").str.replace_all("[/:]", "_") + "/"


def _batches(store: Store, release: Release) -> Iterator[pl.DataFrame]:
    for path in store.backend.local_paths(stored_files(release, "classes")):
        yield from row_groups(path)


def _paper_batches(store: Store, release: Release) -> Iterator[pl.DataFrame]:
    first = 0
    for batch in _batches(store, release):
        if release["metrics_source"] == "published":
            rows = batch.with_columns(file_path="published_file_path")
        else:
            ids = pl.int_range(first, first + len(batch), dtype=pl.Int64)
            rows = batch.with_columns(id=ids, file_path=path_prefix() + pl.col("file_path"))
        first += len(batch)
        yield rows.select(OPENCLASSGEN.names)


def export_openclassgen(store: Store, release: Release, out: Path) -> dict[str, int]:
    """Write the paper's columns as CSV or Parquet, and give the number of rows by file."""
    if (suffix := out.suffix.lower()) not in (".csv", ".parquet"):
        raise UsageError(f"--out: end {out} in .csv or .parquet, which chooses the format.")
    rows = 0
    with replacing(out) as file, ExitStack() as stack:
        writer = None
        for batch in _paper_batches(store, release):
            if suffix == ".csv":
                file.write(batch.write_csv(include_header=not rows).encode())
            else:
                table = batch.to_arrow(compat_level=pl.CompatLevel.oldest())
                writer = writer or stack.enter_context(
                    pq.ParquetWriter(file, table.schema, compression="zstd")
                )
                writer.write_table(table)
            rows += len(batch)
    return {str(out): rows}


def _conversation(row: dict[str, Any], prompts: Prompts) -> dict[str, Any]:
    module = (row.get("context") or "") + row["class_skeleton"] + (row.get("context_after") or "")
    prompt = prompts.fill("holistic", class_name=row["name"], skeleton=fenced(module), examples="")
    messages = [
        {"role": "user", "content": prompt},
        {"role": "assistant", "content": fenced(row["human_written_code"])},
    ]
    return {"messages": messages, "class_id": row["class_id"]}


def export_sft(
    store: Store, release: Release, out: Path, prompts: Prompts, include_empty: bool = False
) -> dict[str, int]:
    if out.suffix.lower() == ".jsonl" or out.is_file():
        raise UsageError(f"--out: {out} must be a folder, as there is a file for each split.")
    # An empty split gets an empty file, so that none from another release is left beside these.
    paths = {split: out / f"{split}.jsonl" for split in release["counts"]["splits"]}
    rows = Counter[str]()
    with ExitStack() as stack:
        files = {split: stack.enter_context(replacing(path)) for split, path in paths.items()}
        for batch in _batches(store, release):
            wanted = batch.select(*_SFT_COLUMNS, "^context.*$").drop_nulls(_SFT_COLUMNS)
            for row in wanted.iter_rows(named=True):
                if not (include_empty or has_method_to_write(row["human_written_code"])):
                    continue
                files[row["split"]].write(json.dumps(_conversation(row, prompts)).encode() + b"\n")
                rows[row["split"]] += 1
    return {str(path): rows[split] for split, path in paths.items()}
