"""Run each repository's tasks on this machine, a few repositories at a time."""

import threading
from collections.abc import Iterator

from classmill.core.cancellation import Cancellation
from classmill.core.threads import Fanned
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.corpus.work import Work
from classmill.extract.pool import ParserPool
from classmill.store.store import Store

# A job, its outcome, and how many task runs it took. None says only that time has passed.
Finished = tuple[Job, tuple[BuildOutcome, int]] | None
TICK_SECONDS = 0.25


class LocalFanOut:
    def __init__(self, store: Store, workers: int) -> None:
        self.store = store
        self.pool = ParserPool(workers)
        self.cancellation = Cancellation()
        # Enough that the parsers stay busy while others download, and few enough to bound memory.
        self.width = 2 * workers + 2
        self._early: dict[str, Work] = {}

    def start_early(self, jobs: list[Job]) -> None:
        """Use the seconds that Prefect takes to import and its server to start."""
        if any(job.shard is None for job in jobs):
            self.pool.start()
        for job in jobs[: self.width]:
            work = self._early[job.source.key] = self._work(job)
            threading.Thread(target=work.start_early, daemon=True).start()

    def _work(self, job: Job) -> Work:
        return Work(job, self.store, self.pool, self.cancellation)

    def run(self, jobs: list[Job]) -> Iterator[Finished]:
        from classmill.tasks.repository import run_stages

        def process(job: Job) -> tuple[BuildOutcome, int]:
            self.cancellation.check()
            early = self._early.pop(job.source.key, None)
            return run_stages(early or self._work(job))

        # Calling the tasks from threads that share the flow's context is what Prefect's thread
        # runner does, less a future per task that the flow run would hold until its end.
        return Fanned(process, jobs, self.width).ticking(TICK_SECONDS)

    def close(self) -> None:
        self.cancellation.cancel()
        self.pool.close()
