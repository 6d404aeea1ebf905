"""The dates at which a build looks at a source: cutoffs, the last head's, and each month since."""

from datetime import datetime

from classmill.corpus.jobs import Job

_MOST_YEARS = 10  # for which each month is inspected


def stored_date(job: Job, name: str) -> datetime | None:
    text = job.shard and job.shard.get(name)
    return datetime.fromisoformat(str(text)) if text else None


def moments_for(
    job: Job, head: datetime, has_moved: bool, continues_history: bool
) -> tuple[set[datetime], set[datetime]]:
    """The dates before the head to inspect: those asked for, and each month since a cutoff."""
    asked, cutoffs = {job.cutoff}, set[datetime]()
    known_from = last = None
    if job.shard and continues_history:
        since, last = (stored_date(job, name) for name in ("dated_since", "committed_at"))
        cutoffs = set(map(datetime.fromisoformat, job.shard["cutoffs"]))
        if since and not job.is_damaged:
            asked, known_from = asked - cutoffs, min(cutoffs, default=None)
        else:
            asked |= {since, *cutoffs}
        asked.add(last if has_moved else None)
    before = {one for one in asked if one and one < head}
    start = min(filter(None, (job.cutoff, *cutoffs)), default=head)
    years = range(max(start.year, head.year - _MOST_YEARS), head.year + 1)
    months = (datetime(year, month, 1) for year in years for month in range(1, 13))
    new = {one for one in months if not (known_from and last and known_from <= one <= last)}
    return before, {one for one in new - before if start < one < head}
