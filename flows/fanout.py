"""Run each repository's tasks on this machine, a few repositories at a time."""

import contextvars
import queue
import threading
from collections import deque
from collections.abc import Iterator

from classmill.core.cancellation import Cancellation
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.corpus.work import Work
from classmill.extract.pool import ParserPool
from classmill.store.store import Store

# A job, its outcome, and how many task runs it took. None says only that time has passed.
Finished = tuple[Job, BuildOutcome, int] | None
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

        waiting = deque(jobs)
        results: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()

        def work_through() -> None:
            while not self.cancellation.is_set:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                try:
                    work = self._early.pop(job.source.key, None) or self._work(job)
                    results.put((job, *run_stages(work)))
                except BaseException as error:
                    results.put(error)

        # Calling the tasks from threads that share the flow's context is what Prefect's thread
        # runner does, less a future per task that the flow run would hold until its end.
        for _ in range(min(self.width, len(jobs))):
            context = contextvars.copy_context()
            threading.Thread(target=context.run, args=(work_through,), daemon=True).start()
        remaining = len(jobs)
        while remaining:
            try:
                result = results.get(timeout=TICK_SECONDS)
            except queue.Empty:
                yield None
                continue
            if isinstance(result, BaseException):
                raise result
            remaining -= 1
            yield result

    def close(self) -> None:
        self.cancellation.cancel()
        self.pool.close()
