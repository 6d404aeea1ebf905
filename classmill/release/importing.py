"""Load OpenClassGen's published corpus as a release."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.extract.measure import class_id
from classmill.extract.pool import ParserPool
from classmill.extract.syntax.validity import parses
from classmill.release.exporting import path_prefix
from classmill.release.gate_rules import tier_of_counts
from classmill.release.published import SUFFIXES, read_published
from classmill.release.sealing import seal, staging
from classmill.release.staging import TableWriter
from classmill.release.writing import counts_of, new_release
from classmill.store.release_schema import IMPORTED_CLASSES
from classmill.store.releases import Release, ReleaseSource
from classmill.store.store import Store

_BATCH_ROWS = 20_000
_DATASET = "mrahman2025/OpenClassGen"


def download_openclassgen(tell: Callable[[str], None]) -> tuple[list[Path], dict[str, Any]]:
    """The downloaded files, and a record of where they are from."""
    from classmill.sources.hub import download_dataset

    paths, revision = download_dataset(_DATASET, None, SUFFIXES, tell)
    return list(paths.values()), {"dataset": _DATASET, "revision": revision, "files": list(paths)}


def import_openclassgen(
    store: Store,
    settings: Settings,
    name: str,
    paths: list[Path],
    origin: dict[str, Any],
    tell: Callable[[str], None],
) -> Release:
    tell("reading")
    rows = _with_our_columns(pl.concat([read_published(path) for path in paths]))
    if rows.is_empty():
        raise UsageError(f"{paths[0]} holds no class.")
    release, unparsed = new_release(name, "published", origin), 0
    with staging(store) as folder, closing(ParserPool(settings.worker_count)) as pool:
        writer = TableWriter(folder, IMPORTED_CLASSES, "train")
        for first in range(0, len(rows), _BATCH_ROWS):
            batch = rows.slice(first, _BATCH_ROWS)
            calls = [(code or "",) for code in batch["class_skeleton"]]
            verdicts = [one is True for one in pool.map(parses, calls, settings.file_timeout)]
            writer.write(batch.with_columns(skeleton_parses=pl.Series(verdicts)))
            unparsed += verdicts.count(False)
            tell(f"{first + len(batch):,} of {len(rows):,} classes")
        release["files"] = writer.close()
        release["counts"] = counts_of(rows, len(rows), Counter()) | {"unparsed_skeletons": unparsed}
        unknown: Any = dict.fromkeys(("url", "github_id", "revision", "commit_sha"))
        release["sources"] = [
            ReleaseSource(repository_name=one, split="train", licenses={}, **unknown)  # type: ignore[typeddict-item]
            for one in rows["repository_name"].drop_nulls().unique().sort()
        ]
        seal(store, folder, release)
    return release


def _with_our_columns(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(
        id=pl.col("id").fill_null(pl.int_range(pl.len())),
        published_file_path="file_path",
        file_path=pl.col("file_path").str.strip_prefix(path_prefix().fill_null("")),
        name=pl.col("class_name").fill_null("").str.split(".").list.last(),
        doc_tier=tier_of_counts(),
        split=pl.lit("train"),
        in_sample=pl.lit(False),
        metrics_source=pl.lit("published"),
    )
    # A top-level class then has the id that `build` gives it, so the two can be joined.
    seen: Counter[tuple[str, ...]] = Counter()
    ids = []
    for key in rows.select("repository_name", "file_path", "name").fill_null("").rows():
        seen[same := (key[0].lower(), *key[1:])] += 1
        ids.append(class_id(key[0], key[1], key[2], seen[same]))
    return rows.with_columns(class_id=pl.Series(ids, dtype=pl.String))
