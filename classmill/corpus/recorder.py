"""Commit outcomes to the manifest as they arrive."""

import time

from classmill.corpus.jobs import BuildOutcome, Job
from classmill.sources.spec import name_key
from classmill.store.manifest import Manifest
from classmill.store.packing import compact
from classmill.store.store import Store

# A commit rewrites the manifest, so in a large store several outcomes share one. This bounds both
# the share of time spent on that, and the finished work that a SIGKILL can cost.
_PAUSE_IN_COMMIT_TIMES = 100
_LONGEST_PAUSE_SECONDS = 5.0


class Recorder:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.outcomes: list[BuildOutcome] = []
        self._pending: list[tuple[Job, BuildOutcome]] = []
        self._next_commit = 0.0

    def add(self, job: Job, outcome: BuildOutcome) -> None:
        self.outcomes.append(outcome)
        if outcome.repository is not None and outcome.repository != job.stored:
            self._pending.append((job, outcome))

    def commit_if_due(self) -> None:
        if self._pending and time.monotonic() >= self._next_commit:
            started = time.thread_time()
            self.commit()
            pause = (time.thread_time() - started) * _PAUSE_IN_COMMIT_TIMES
            self._next_commit = time.monotonic() + min(pause, _LONGEST_PAUSE_SECONDS)
            compact(self.store, only_full_packs=True)

    def commit(self) -> None:
        if self._pending:
            self.store.commit(self._apply)
            self._pending.clear()

    def _apply(self, manifest: Manifest) -> None:
        repositories = manifest["repositories"]
        for job, outcome in self._pending:
            assert outcome.repository is not None
            record, key = outcome.repository, name_key(outcome.repository["name"])
            current = repositories.get(key)
            if current is None and job.only_if_stored:
                continue
            if current and current["shard"] and current["identity"] != record["identity"]:
                # Another build gave this name to another source while we worked.
                error = f"refused: its name now belongs to {current['url']}."
                refusal = BuildOutcome(outcome.name, "failed", error=error)
                self.outcomes = [refusal if one is outcome else one for one in self.outcomes]
            elif current and current["shard"] != job.shard and record["shard"] == job.shard:
                continue  # another build stored it meanwhile, and we have nothing newer
            else:
                if job.stored is not None:
                    repositories.pop(name_key(job.stored["name"]), None)  # it may be renamed
                repositories[key] = record
