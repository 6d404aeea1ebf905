"""Make a repository's shard from what was parsed, or from its stored rows, and write it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from classmill.core.errors import DamagedFileError
from classmill.corpus.fetching import Fetched, stored_revision
from classmill.corpus.history import History
from classmill.corpus.jobs import BuildOutcome, Job, extractor_key
from classmill.corpus.parsing import Parsed
from classmill.extract.measure import RepositoryRows, measure
from classmill.extract.pool import ParserPool
from classmill.extract.worker import Failure
from classmill.sources.snapshot import NoSnapshot, Snapshot
from classmill.store.frames import frames_of, from_parquet, series_of, to_parquet
from classmill.store.manifest import Shard
from classmill.store.schema import RADON
from classmill.store.store import Store, new_id

_DATING_COLUMNS = ["class_id", "fingerprint", "name", "first_seen_at", "written_after"]


@dataclass(repr=False)
class Draft:
    shard: Shard  # its `files` holds only those that are kept from the stored shard
    frames: dict[str, pl.DataFrame]
    history: History
    files_extracted: int
    stored_classes: pl.DataFrame | None


def draft_shard(
    job: Job, fetched: Fetched, parsed: Parsed, store: Store, pool: ParserPool
) -> Draft:
    stored_classes = None
    if job.shard and "classes" in job.shard["files"]:
        try:
            data = store.get(job.shard["files"]["classes"])
            stored_classes = from_parquet(data, _DATING_COLUMNS if fetched.head else None)
        except DamagedFileError:
            if fetched.head is None:
                raise
    history = _stored_history(job, store, stored_classes)
    if not fetched.continues_history:
        history.inspections.clear()

    if fetched.head is None:
        assert job.shard is not None
        frames = {} if stored_classes is None else {"classes": stored_classes}
        draft = Draft(job.shard.copy(), frames, history, 0, stored_classes)
        draft.shard["id"] = new_id()
    else:
        rows = measure(job.source.name, parsed.head, parsed.licenses)
        frames = frames_of(job.source.name, fetched.revision.commit_sha, rows)
        draft = Draft(_new_shard(job, fetched, rows), frames, history, rows.files, stored_classes)
        if moment := fetched.revision.committed_at:
            seen = [row["fingerprint"] for row in rows.classes]
            history.observe(moment, moment, seen, rows.skipped)
    _inspect_cutoff(job, fetched, parsed, draft)

    if (classes := frames.get("classes")) is not None:
        if fetched.revision.committed_at:
            classes = _with_dates(classes, history)
        if job.wants_radon and not draft.shard["has_radon"]:
            classes = _with_radon(classes, pool, job.settings.file_timeout)
        frames["classes"] = classes
    draft.shard["has_radon"] = job.wants_radon
    return draft


def _stored_history(job: Job, store: Store, classes: pl.DataFrame | None) -> History:
    if job.shard is None or "history" not in job.shard["files"]:
        return History()
    with suppress(DamagedFileError):
        return History.from_bytes(store.get(job.shard["files"]["history"]))
    if classes is None:
        return History()
    rows = classes.select(_DATING_COLUMNS).to_dicts()
    return History.from_rows(rows, stored_revision(job.shard).committed_at)


def _new_shard(job: Job, fetched: Fetched, rows: RepositoryRows) -> Shard:
    revision, stored = fetched.revision, job.shard if fetched.continues_history else None
    skipped = Counter(file.reason for file in rows.skipped)
    reasons = Counter(row["excluded_reason"] for row in rows.classes)
    return {
        "id": new_id(),
        "revision": revision.id,
        "commit_sha": revision.commit_sha,
        "committed_at": revision.committed_at.isoformat() if revision.committed_at else None,
        "extractor": extractor_key(job.settings, "timeout" in skipped),
        "has_radon": False,
        # What a damaged history held about a cutoff may be lost, so it can be inspected again.
        "cutoffs": stored["cutoffs"] if stored and not job.is_damaged else [],
        "history_is_younger": stored["history_is_younger"] if stored else None,
        "python_files": rows.files,
        "comment_ratio": rows.comment_ratio,
        "license": rows.license,
        "tiers": dict(Counter(r["doc_tier"] for r in rows.classes if not r["excluded_reason"])),
        "excluded": {reason: count for reason, count in reasons.items() if reason},
        "skipped": dict(skipped),
        "files": {},
    }


def _inspect_cutoff(job: Job, fetched: Fetched, parsed: Parsed, draft: Draft) -> None:
    then, shard = fetched.at_cutoff, draft.shard
    if job.cutoff is None or then is None:
        return
    shard["cutoffs"] = sorted({*shard["cutoffs"], job.cutoff.isoformat()})
    if then is NoSnapshot.UNKNOWN:
        return
    is_younger = then is NoSnapshot.HISTORY_IS_YOUNGER
    shard["history_is_younger"] = is_younger or bool(shard["history_is_younger"])
    committed_at = then.revision.committed_at if isinstance(then, Snapshot) else None
    found = parsed.fingerprints_at_cutoff, parsed.skipped_at_cutoff
    draft.history.observe(job.cutoff, committed_at or job.cutoff, *found)


def _with_dates(classes: pl.DataFrame, history: History) -> pl.DataFrame:
    keys = (classes[name].to_list() for name in ("fingerprint", "name", "file_path"))
    first_seen, written_after = zip(*map(history.dates, *keys), strict=True)
    columns = {column.name: column for column in classes}
    for name, values in ("first_seen_at", first_seen), ("written_after", written_after):
        columns[name] = pl.Series(name, values, columns[name].dtype)
    return pl.DataFrame(list(columns.values()))


def _with_radon(classes: pl.DataFrame, pool: ParserPool, timeout: float) -> pl.DataFrame:
    from classmill.extract.radon_measures import radon_measures

    calls = [(code,) for code in classes["human_written_code"]]
    results = pool.map(radon_measures, calls, timeout)
    rows = [{} if isinstance(result, Failure) else result for result in results]
    return classes.with_columns(
        series_of(column, [row.get(column.name) for row in rows]) for column in RADON
    )


def write_shard(job: Job, draft: Draft, store: Store) -> BuildOutcome:
    shard = draft.shard.copy()
    # The name is only there to help someone who looks into the store.
    label = re.sub(r"[^A-Za-z0-9]+", "-", job.source.name).strip("-")[-60:]
    stem = f"shards/{label}-{shard['id']}"
    files = shard["files"] = shard["files"].copy()
    for table, frame in draft.frames.items():
        files[table] = store.put(f"{stem}.{table}.parquet", to_parquet(frame))
    if draft.history.inspections:
        files["history"] = store.put(f"{stem}.history.json", draft.history.to_bytes())
    before, after = _fingerprints(draft.stored_classes), _fingerprints(draft.frames.get("classes"))
    return BuildOutcome(
        job.source.name,
        "changed" if job.shard else "added",
        job.record(shard),
        files_extracted=draft.files_extracted,
        classes_added=len(after.keys() - before.keys()),
        classes_changed=sum(before[key] != after[key] for key in after.keys() & before.keys()),
        classes_removed=len(before.keys() - after.keys()),
    )


def _fingerprints(classes: pl.DataFrame | None) -> dict[str, str]:
    if classes is None:
        return {}
    return dict(zip(classes["class_id"].to_list(), classes["fingerprint"].to_list(), strict=True))
