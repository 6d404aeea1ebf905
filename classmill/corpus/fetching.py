"""Decide how much of a source a job needs, and fetch just that."""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.sources.origins import open_origin
from classmill.sources.snapshot import NoSnapshot, Origin, Revision, Snapshot
from classmill.store.manifest import Shard


@dataclass(repr=False)
class Fetched:
    revision: Revision
    head: Snapshot | None  # None where the stored rows serve
    at_cutoff: Snapshot | NoSnapshot | None  # None where no cutoff is to be inspected
    # False where the stored revision is from another line of history, such as a fix to an old
    # release. What was absent there may have existed elsewhere.
    continues_history: bool = True


def stored_revision(shard: Shard) -> Revision:
    committed_at = shard["committed_at"]
    moment = datetime.fromisoformat(committed_at) if committed_at else None
    return Revision(shard["revision"], shard["commit_sha"], moment)


def outcome_without_fetching(job: Job, cancellation: Cancellation) -> BuildOutcome | None:
    """The outcome, if asking the source for its head shows that there is nothing to do."""
    if job.reusable_shard is None:
        return None
    try:
        with closing(open_origin(job.source, job.settings, cancellation)) as origin:
            is_stored = origin.is_at(job.reusable_shard["revision"])
    except SourceError:
        return None  # the fetch will retry, and report it
    return _outcome_at_stored_revision(job, job.reusable_shard) if is_stored else None


def _is_old(job: Job, revision: Revision) -> bool:
    return job.cutoff is not None and (revision.committed_at or job.cutoff) <= job.cutoff


def _is_dated(job: Job) -> bool:
    return job.cutoff is None or bool(job.shard and job.cutoff.isoformat() in job.shard["cutoffs"])


def _outcome_at_stored_revision(job: Job, shard: Shard) -> BuildOutcome | None:
    if _is_old(job, stored_revision(shard)):
        return job.not_updated()
    if _is_dated(job) and job.wants_radon == shard["has_radon"]:
        return BuildOutcome(job.source.name, "unchanged", job.record(shard))
    return None


def fetch(job: Job, cancellation: Cancellation) -> Fetched | BuildOutcome:
    with closing(open_origin(job.source, job.settings, cancellation)) as origin:
        shard = job.reusable_shard
        if shard is not None and origin.is_at(shard["revision"]):
            if outcome := _outcome_at_stored_revision(job, shard):
                return outcome
            fetched = Fetched(stored_revision(shard), None, None)
        else:
            revision = origin.head()
            if _is_old(job, revision) and not job.is_damaged:
                return job.not_updated()
            fetched = Fetched(revision, origin.read(revision), None)
            fetched.continues_history = _continues_history(job, origin, revision)
        needs_dating = not (_is_dated(job) and fetched.continues_history)
        if job.cutoff and needs_dating and not _is_old(job, fetched.revision):
            then = origin.as_of(job.cutoff)
            fetched.at_cutoff = origin.read(then) if isinstance(then, Revision) else then
        return fetched


def _continues_history(job: Job, origin: Origin, revision: Revision) -> bool:
    if job.stored is None or job.shard is None or job.stored["ref"] in (None, job.source.ref):
        return True
    stored = stored_revision(job.shard)
    if stored.id == revision.id or stored.committed_at is None or revision.id is None:
        return True
    then = origin.as_of(stored.committed_at)
    return isinstance(then, Revision) and then.id == stored.id
