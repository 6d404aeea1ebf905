"""Make a repository's shard from what was parsed, or from its stored rows, and write it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from classmill.core.errors import DamagedFileError
from classmill.corpus.dating import Age, stored_pieces, with_dates
from classmill.corpus.fetching import Fetched, stored_revision
from classmill.corpus.history import History
from classmill.corpus.inspecting import earliest, inspect, pieces_frame
from classmill.corpus.jobs import BuildOutcome, Job, extractor_key
from classmill.corpus.moments import stored_date
from classmill.corpus.parsing import Parsed
from classmill.extract.measure import RepositoryRows, measure
from classmill.extract.pieces import keys_of
from classmill.extract.pool import ParserPool
from classmill.extract.worker import Failure
from classmill.sources.snapshot import NoSnapshot, Snapshot
from classmill.store.frames import frames_of, read_table, series_of, to_parquet
from classmill.store.manifest import Shard
from classmill.store.schema import CLASSES, RADON
from classmill.store.store import Store, new_id

_DATING_COLUMNS = ["fingerprint", "name", "first_seen_at", "written_after"]


@dataclass(repr=False)
class Draft:
    shard: Shard  # its `files` holds only those that are kept from the stored shard
    frames: dict[str, pl.DataFrame]
    history: History
    files_extracted: int
    stored_classes: pl.DataFrame | None


def draft_shard(
    job: Job, fetched: Fetched, parsed: Parsed | None, store: Store, pool: ParserPool
) -> Draft:
    stored_classes = None
    if job.shard and "classes" in job.shard["files"]:
        try:
            stored_classes = read_table(store.get(job.shard["files"]["classes"]), CLASSES)
        except DamagedFileError:
            if fetched.head is None:
                raise
    history = _stored_history(job, store, stored_classes)
    if not fetched.continues_history:
        history = History(history.first_seen)
    if job.shard and job.is_misdated:
        history.forget(job.shard["cutoffs"])
    if job.was_defeated:
        history.read_whole.clear()  # the pieces of those dates were lost with the classes

    if parsed is None:
        assert job.shard is not None
        frames = {} if stored_classes is None else {"classes": stored_classes}
        draft = Draft(job.shard.copy(), frames, history, 0, stored_classes)
        draft.shard["id"] = new_id()
    else:
        rows = measure(job.source.name, parsed.head, parsed.licenses)
        frames = frames_of(job.source.name, fetched.revision.commit_sha, rows)
        draft = Draft(_new_shard(job, fetched, rows), frames, history, rows.files, stored_classes)
        if moment := fetched.revision.committed_at:
            history.see((row["fingerprint"] for row in rows.classes), moment)
            history.inspected(moment, rows.skipped)
    if fetched.revision.committed_at:
        _date(job, fetched, draft, store, pool)
    if "classes" in frames and job.wants_radon and not draft.shard["has_radon"]:
        frames["classes"] = _with_radon(frames["classes"], pool, job.settings.file_timeout)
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
        "cutoffs": stored["cutoffs"] if stored else [],
        "dated_since": stored["dated_since"] if stored else None,
        "history_is_younger": stored["history_is_younger"] if stored else None,
        "python_files": rows.files,
        "comment_ratio": rows.comment_ratio,
        "license": rows.license,
        "tiers": dict(Counter(r["doc_tier"] for r in rows.classes if not r["excluded_reason"])),
        "excluded": {reason: count for reason, count in reasons.items() if reason},
        "skipped": dict(skipped),
        "files": {},
    }


def _date(job: Job, fetched: Fetched, draft: Draft, store: Store, pool: ParserPool) -> None:
    shard, timeout, classes = draft.shard, job.settings.file_timeout, draft.frames.get("classes")
    is_intact = job.shard is not None and shard["dated_since"] is not None and not job.is_damaged
    last, stored = stored_date(job, "committed_at"), draft.stored_classes
    parts = [pieces_frame([])]
    with suppress(DamagedFileError):
        parts.append(stored_pieces(store, job.shard))
    if fetched.then:
        before = job.shard["revision"] if job.shard and is_intact else None
        found, is_whole = inspect(fetched, classes, before, draft.history, pool, timeout)
        parts += [found, *([] if is_intact else _pieces_of_stored(job, fetched, stored))]
        if last and fetched.then.get(last) is NoSnapshot.HISTORY_IS_YOUNGER:
            draft.history.has_pieces_of(last)  # it was rewritten, but we saw what came before
        since = min(filter(None, [shard["dated_since"], min(fetched.then).isoformat()]))
        shard["dated_since"] = since if is_whole else None  # and then the next run tries again
    if job.cutoff in fetched.then and job.cutoff:
        shard["cutoffs"] = sorted({*shard["cutoffs"], job.cutoff.isoformat()})
        if (then := fetched.then[job.cutoff]) is not NoSnapshot.UNKNOWN:
            is_younger = then is NoSnapshot.HISTORY_IS_YOUNGER
            shard["history_is_younger"] = is_younger or bool(shard["history_is_younger"])
    if not (pieces := earliest(parts)).is_empty():
        draft.frames["pieces"] = pieces
    known: dict[str, Age] = {}
    if is_intact and last and last <= min(fetched.then, default=last) and stored is not None:
        ages = stored.select("fingerprint", "new_after", "old_share").rows()
        known = {fingerprint: (after, share) for fingerprint, after, share in ages}
    if classes is not None:
        draft.frames["classes"] = with_dates(classes, draft.history, pieces, known, pool, timeout)


def _pieces_of_stored(
    job: Job, fetched: Fetched, classes: pl.DataFrame | None
) -> list[pl.DataFrame]:
    """Where the source no longer has the stored revision, its classes still show what is old."""
    if job.shard is None or classes is None or not (at := stored_date(job, "committed_at")):
        return []
    revision = job.shard["revision"]
    if any(isinstance(s, Snapshot) and s.revision.id == revision for s in fetched.then.values()):
        return []
    rows = classes.select("file_path", "human_written_code").rows()
    return [pieces_frame((keys_of(c), (at, revision, path)) for path, c in rows)]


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
