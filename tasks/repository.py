"""The four tasks that each repository goes through."""

import traceback
from functools import cache
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from classmill.core.cancellation import Cancellation, CancelledError
from classmill.core.errors import DamagedFileError, SourceError, StoreError, TransientSourceError
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.corpus.work import Work
from classmill.sources.spec import printable_path, redact

_RETRY_DELAYS = [1.0, 4.0, 15.0]
# The store decides what needs redoing. Prefect's cache would only pickle and hash our data.
OPTIONS: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


class Done:
    """A finished stage. Handing it to the next one draws the arrow in Prefect's graph."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.name = work.name


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    is_passing = isinstance(state.data, TransientSourceError | StoreError)
    return is_passing and not isinstance(state.data, DamagedFileError)


@task(name="fetch", task_run_name="fetch {work.name}", **OPTIONS)
def fetch(work: Work) -> Done:
    work.fetch()
    if work.outcome is not None:
        get_run_logger().info("%s: %s", work.name, work.outcome.action.replace("_", " "))
    return Done(work)


@task(name="parse", task_run_name="parse {fetched.name}", **OPTIONS)
def parse(fetched: Done) -> Done:
    fetched.work.parse()
    return Done(fetched.work)


@task(name="measure", task_run_name="measure {parsed.name}", **OPTIONS)
def measure(parsed: Done) -> Done:
    parsed.work.measure()
    return Done(parsed.work)


@task(name="store", task_run_name="store {measured.name}", **OPTIONS)
def store(measured: Done) -> None:
    get_run_logger().info("%s: %s", measured.name, measured.work.store())


@cache
def _retrying(stage: Task[..., Any], retries: int) -> Task[..., Any]:
    if not retries:
        return stage
    return stage.with_options(
        retries=retries, retry_delay_seconds=_RETRY_DELAYS, retry_condition_fn=_may_pass
    )


def run_stages(work: Work) -> tuple[BuildOutcome, int]:
    """The outcome, and the number of task runs. Only a fault of the store escapes."""
    started = 0
    result: Any = work
    try:
        for stage in (fetch, parse, measure, store):
            started += 1
            result = _retrying(stage, work.job.settings.retries)(result)
            if work.outcome is not None:
                break
        assert work.outcome is not None
        return work.outcome, started
    except (SourceError, DamagedFileError) as error:
        return work.failed(printable_path(str(error))), started
    except (StoreError, CancelledError):
        raise
    except Exception as error:  # one odd repository must not end a run over thousands
        cause = redact(traceback.format_exception_only(error)[-1].strip())
        return work.failed(printable_path(cause)), started
    finally:
        work.release()


class Shipment:
    """A job for another machine. Prefect would take a bare dataclass apart and rebuild it."""

    def __init__(self, job: Job, lease_key: str) -> None:
        self.job = job
        self.name = job.source.name
        self.lease_key = lease_key


@task(name="repository", task_run_name="{shipment.name}", **OPTIONS)
def run_stages_here(shipment: Shipment) -> tuple[BuildOutcome, int]:
    """All four on one worker of a cluster, so that a repository's files never cross the network."""
    from classmill.corpus.remote import worker_resources

    store, pool = worker_resources(shipment.job.settings, shipment.lease_key)
    outcome, started = run_stages(Work(shipment.job, store, pool, Cancellation()))
    return outcome, started + 1
