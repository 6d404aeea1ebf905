"""Run each repository's tasks on a Dask cluster that is already up."""

import queue
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from classmill.corpus.jobs import Job
from classmill.flows.fanout import TICK_SECONDS, Finished
from classmill.flows.workers import CONNECT_SECONDS, check_workers, missing_extra, unreachable


class Cluster:
    def __init__(self, address: str, api_url: str) -> None:
        try:
            from prefect_dask.task_runners import DaskTaskRunner
        except ImportError:
            raise missing_extra() from None
        self.address = address
        self.api_url = api_url
        self._stack = ExitStack()
        options = {"timeout": CONNECT_SECONDS}
        self.runner: Any = DaskTaskRunner(address=address, client_kwargs=options)
        try:
            self._stack.enter_context(self.runner)
            self.client: Any = self.runner.client
        except (OSError, ValueError) as error:
            self.close()
            raise unreachable(address, error) from None

    def check_workers(self) -> None:
        """A run that has lost the server itself asks none of its workers."""
        from prefect.runtime import flow_run

        check_workers(self.client, self.address, self.api_url if flow_run.id else None)

    def close(self) -> None:
        self._stack.close()


class ClusterFanOut(Cluster):
    """Spreads the repositories of a build over the cluster."""

    def __init__(self, address: str, api_url: str, lease_key: str) -> None:
        super().__init__(address, api_url)
        self.lease_key = lease_key

    def start_early(self, jobs: list[Job]) -> None:
        """The workers are elsewhere, and start when Prefect is ready."""

    def run(self, jobs: list[Job]) -> Iterator[Finished]:
        from distributed import KilledWorker

        from classmill.tasks.repository import Shipment, run_stages_here

        self.check_workers()
        waiting = deque(jobs)
        running: dict[Any, Job] = {}
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while waiting or running:
            width = 2 * sum(self.client.nthreads().values()) + 2
            while waiting and len(running) < width:
                job = waiting.popleft()
                parameters = {"shipment": Shipment(job, self.lease_key)}
                future = self.runner.submit(run_stages_here, parameters).wrapped_future
                running[future] = job
                future.add_done_callback(done.put)
            try:
                future = done.get(timeout=TICK_SECONDS)
            except queue.Empty:
                yield None
                continue
            job = running.pop(future)
            try:
                result = future.result().result()
            except KilledWorker:
                result = job.failed("each Dask worker that tried it died"), 0
            yield job, result
