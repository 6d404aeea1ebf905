"""Ask many sources for their heads in one task: a task each would cost more than the asking."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from prefect import get_run_logger, task

from classmill.core.cancellation import Cancellation
from classmill.corpus.fetching import outcome_without_fetching
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.tasks.repository import OPTIONS

_SOURCES_AT_ONCE = 8


class HeadCheck:
    def __init__(self, jobs: list[Job], settle: Callable[[Job, BuildOutcome], None]) -> None:
        self.jobs = jobs
        self.settle = settle
        self.moved: list[Job] = []


@task(name="check heads", task_run_name="check heads", **OPTIONS)
def check_heads(check: HeadCheck) -> None:
    cancellation = Cancellation()
    threads = ThreadPoolExecutor(_SOURCES_AT_ONCE)
    try:
        outcomes = threads.map(lambda job: outcome_without_fetching(job, cancellation), check.jobs)
        for job, outcome in zip(check.jobs, outcomes, strict=True):
            if outcome is None:
                check.moved.append(job)
            else:
                check.settle(job, outcome)
    finally:
        cancellation.cancel()
        threads.shutdown(wait=False, cancel_futures=True)
    get_run_logger().info("%d of %d repositories need work", len(check.moved), len(check.jobs))
