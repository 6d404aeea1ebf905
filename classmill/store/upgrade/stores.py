"""Bring a store of format 1 or 2 to today's."""

from contextlib import suppress
from copy import deepcopy

import polars as pl

from classmill.core.errors import DamagedFileError
from classmill.store.frames import to_parquet
from classmill.store.manifest import FORMAT_VERSION, RESULTS_FOLDER, Manifest, Result, shards_of
from classmill.store.results import frame_of_rows, read_result
from classmill.store.store import Store, new_id
from classmill.store.upgrade.problems import with_records


def upgraded(store: Store, old: Manifest, drafts: Store) -> Manifest:
    """Its new files are put into `drafts`, and the store itself is only read."""
    manifest = deepcopy(old)
    manifest["format_version"] = FORMAT_VERSION
    for shard in shards_of(manifest):
        # Cutoffs gave dates that were too late. Without this field, the next refresh redoes them.
        shard["dated_since"] = None if shard["cutoffs"] else shard.get("dated_since")
    for result in manifest.get("benchmarks", {}).values():
        own = new_id()
        with suppress(DamagedFileError):  # it stays as it is, and whatever reads it says so
            for name, frame in _tables_of(store, result).items():
                key = f"{RESULTS_FOLDER}/{own}.{name}.parquet"
                result["files"][name] = drafts.put(key, to_parquet(frame))
    return manifest


def _tables_of(store: Store, benchmark: Result) -> dict[str, pl.DataFrame]:
    tables = read_result(store, benchmark)
    about = tables["benchmarks"].row(0, named=True)
    tables["problems"] = with_records(tables["problems"], about["origin"] == "imported")
    if "editions" not in tables:  # format 1: the benchmark is its own first edition
        first = about | {"edition": 1, "problems_added": about["problems"]}
        tables["editions"] = frame_of_rows("editions", [first] if about["problems"] else [])
        for name in ("benchmark_steps", "rejected_problems"):
            tables[name] = tables[name].with_columns(pl.col("edition").fill_null(1))
    return tables
