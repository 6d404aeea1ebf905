"""Run each repository's tasks on a Dask cluster that is already up."""

import queue
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from classmill.core.errors import ClassmillError, UsageError
from classmill.corpus.jobs import Job
from classmill.flows.fanout import TICK_SECONDS, Finished
from classmill.version import __version__

_CONNECT_SECONDS = 15
_WAIT_FOR_WORKERS_SECONDS = 300
_NO_SERVER = "it cannot reach the Prefect server. Set PREFECT_API_URL to one that it can reach"


def _worker_problem(api_url: str, version: str) -> str | None:
    """Runs on each worker."""
    if version != __version__:
        return f"it has classmill {__version__}, and this machine has {version}"
    address = urlsplit(api_url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection((address.hostname, port), _CONNECT_SECONDS).close()
    except OSError:
        return _NO_SERVER
    return None


class Cluster:
    def __init__(self, address: str, api_url: str) -> None:
        try:
            from prefect_dask.task_runners import DaskTaskRunner
        except ImportError:
            raise UsageError(
                'A cluster needs the dask extra. In classmill\'s folder: pip install ".[dask]"'
            ) from None
        self.address = address
        self.api_url = api_url
        self._stack = ExitStack()
        options = {"timeout": _CONNECT_SECONDS}
        self.runner: Any = DaskTaskRunner(address=address, client_kwargs=options)
        try:
            self._stack.enter_context(self.runner)
            self.client: Any = self.runner.client
        except (OSError, ValueError) as error:
            self.close()
            raise ClassmillError(f"Cannot reach the Dask scheduler at {address}: {error}") from None

    def check_workers(self) -> None:
        """A run that has lost the server itself asks none of its workers."""
        from prefect.runtime import flow_run

        try:
            self.client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
            problems = self.client.run(_worker_problem, self.api_url, __version__)
        except TimeoutError:
            raise ClassmillError(f"The Dask cluster at {self.address} has no workers.") from None
        except ImportError as error:
            raise ClassmillError(f"Install classmill on every Dask worker: {error}") from None
        for worker, problem in problems.items():
            if problem and (flow_run.id or problem != _NO_SERVER):
                raise ClassmillError(f"The Dask worker {worker} cannot be used: {problem}.")

    def close(self) -> None:
        self._stack.close()


class ClusterFanOut(Cluster):
    """For a build."""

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
