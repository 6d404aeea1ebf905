"""One repository's way through the four stages: fetch, parse, measure and store."""

import threading
from contextlib import suppress
from dataclasses import replace

from classmill.core.cancellation import Cancellation
from classmill.core.errors import DamagedFileError, SourceError
from classmill.corpus.fetching import Fetched, fetch, stored_revision
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.corpus.parsing import Parsed, parse
from classmill.corpus.shards import Draft, draft_shard, write_shard
from classmill.extract.pool import ParserPool
from classmill.store.store import Store


class Work:
    """Holds the bulky results between stages, so that the orchestrator never sees or keeps them.

    `outcome` is set once no stage is left to run.
    """

    def __init__(
        self, job: Job, store: Store, pool: ParserPool, cancellation: Cancellation
    ) -> None:
        self.job = job
        self.name = job.source.name
        self.outcome: BuildOutcome | None = None
        self._store = store
        self._pool = pool
        self._cancellation = cancellation
        self._lock = threading.RLock()
        self._early_error: SourceError | None = None
        self._fetched: Fetched | None = None
        self._parsed: Parsed | None = None
        self._draft: Draft | None = None

    def start_early(self) -> None:
        """Do the stages that write nothing, before being asked to. They then find it done."""
        with self._lock, suppress(Exception):  # the stage meets the same fault, and reports it
            try:
                self.fetch()
            except SourceError as error:
                self._early_error = error
            if self._fetched is not None:
                self.parse()
                self.measure()

    def fetch(self) -> None:
        with self._lock:
            error, self._early_error = self._early_error, None
            if error is not None:
                raise error
            if self._fetched is None and self.outcome is None:
                result = fetch(self.job, self._cancellation)
                if isinstance(result, BuildOutcome):
                    self.outcome = result
                else:
                    self._fetched = result

    def parse(self) -> None:
        with self._lock:
            assert self._fetched is not None
            if (head := self._fetched.head) and self._parsed is None and self._draft is None:
                self._parsed = parse(head, self._pool, self.job.settings.file_timeout)
                if not self._fetched.then:
                    head.files.clear()

    def measure(self) -> None:
        with self._lock:
            if self._draft is None:
                assert self._fetched is not None
                self._draft = draft_shard(
                    self.job, self._fetched, self._parsed, self._store, self._pool
                )
                self._parsed = self._fetched.head = None
                self._fetched.then.clear()

    def store(self) -> str:
        assert self._draft is not None
        self._cancellation.check()
        outcome = self.outcome = write_shard(self.job, self._draft, self._store)
        shard = self._draft.shard
        return (
            f"{shard['revision']} {outcome.action}: {shard['python_files']} files read, "
            f"{sum(shard['skipped'].values())} skipped; {outcome.classes_added} classes added, "
            f"{outcome.classes_changed} changed, {outcome.classes_removed} removed"
        )

    def failed(self, error: str) -> BuildOutcome:
        """The outcome of a failure. Dates that could not be corrected are withdrawn."""
        job = self.job
        if job.stored and job.shard and job.is_misdated:
            with suppress(DamagedFileError):
                as_stored = Fetched(stored_revision(job.shard), None)
                draft = draft_shard(job, as_stored, None, self._store, self._pool)
                written = write_shard(job, draft, self._store).repository
                assert written is not None
                job = replace(job, stored={**job.stored, "shard": written["shard"]})
        return job.failed(error)

    def release(self) -> None:
        self._fetched = self._parsed = self._draft = None
