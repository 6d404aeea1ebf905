"""Do a flow's work in this thread, while Prefect's engine watches from another.

So the work waits for no server: if that is lost, only the run's history is.
"""

import contextvars
import copy
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, wraps
from typing import Any

from classmill.flows.lost_runs import RunRecord, close_lost_runs
from classmill.flows.server import (
    Server,
    ServerLostError,
    flush_clients,
    in_use,
)

# A server that is slow but answers is given this long for each end of a run.
_MOST_SECONDS = 60
_FIRST_CHECK_SECONDS, _TICK_SECONDS = 1, 0.05
_reports = contextvars.ContextVar[list[Callable[[], object]]]("reports")


def report(markdown: str, key: str, description: str | None = None) -> None:
    """Add a Markdown artifact to the flow that is running."""
    from prefect.artifacts import create_markdown_artifact

    create = partial(create_markdown_artifact, markdown, key=key, description=description)
    if (later := _reports.get(None)) is not None:
        later.append(create)
    else:
        with suppress(Exception):
            create()


def run_log() -> logging.Logger | logging.LoggerAdapter[Any]:
    from prefect import get_run_logger
    from prefect.exceptions import MissingContextError

    with suppress(MissingContextError):
        return get_run_logger()
    return logging.getLogger("prefect.unwatched")


def run_flow(
    server: Server, flow: Any, run: Any, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Raises what ended the work, if it did not come to its end."""
    with in_use(server), _ending_on_sigterm():
        watcher = _Watcher(server, flow, run)
        try:
            server.wait_until_ready(meanwhile)
        except ServerLostError as error:
            watcher.lose(error.cause)
        else:
            watcher.begin()
        watcher.work()


class _Watcher:
    def __init__(self, server: Server, flow: Any, run: Any) -> None:
        self._server, self._flow, self._run = server, flow, run
        self._context, self._reports = contextvars.copy_context(), list[Callable[[], object]]()
        self._has_begun, self._has_worked, self._has_ended = (threading.Event() for _ in range(3))
        self._outcome: Any = None  # a state, or an exception
        self._fault: str | None = None
        self._record: RunRecord | None = None
        self._is_lost = False

    def begin(self) -> None:
        threading.Thread(target=self._context.copy().run, args=[self._watch], daemon=True).start()
        self._wait_for(self._has_begun)

    def _watch(self) -> None:
        from prefect.runtime import flow_run

        @wraps(self._flow.fn)
        def waiting(*_: Any, **__: Any) -> Any:
            own.fn = self._flow.fn  # a task for a cluster is pickled with its flow
            self._record = RunRecord(self._server, str(flow_run.id))
            self._context = contextvars.copy_context()
            self._has_begun.set()
            self._has_worked.wait()
            if isinstance(self._outcome, BaseException):
                raise self._outcome
            for create in self._reports:
                try:
                    create()
                except Exception as error:
                    self._fault = _cause_of(error)
            return self._outcome

        (own := copy.copy(self._flow)).fn = waiting
        try:
            close_lost_runs(self._server)
            try:
                own(self._run, return_state=True)
            except BaseException as error:
                if error is not self._outcome:
                    raise
            assert self._record is not None
            flush_clients()
            self._server.wait_until_recorded(self._record.flow_run_id, self._run.task_runs)
            self._record.close()
        except BaseException as error:
            self._fault = _cause_of(error)
        finally:
            self._has_ended.set()

    def _wait_for(self, event: threading.Event) -> None:
        started = checked = time.monotonic()
        while not (self._is_lost or event.wait(_TICK_SECONDS) or self._has_ended.is_set()):
            if time.monotonic() - started > _MOST_SECONDS:
                self.lose("it is too slow")
            elif time.monotonic() - checked > _FIRST_CHECK_SECONDS:
                if fault := self._server.fault():
                    self.lose(fault)
                checked = time.monotonic()
        if self._fault:
            self.lose(self._fault)

    def work(self) -> None:
        context = self._context.copy()
        context.run(_reports.set, self._reports)
        try:
            self._outcome = context.run(self._flow.fn, self._run)
        except BaseException as error:
            self._outcome = error
            raise
        finally:
            self._has_worked.set()
            self._wait_for(self._has_ended)
            if self._is_lost:
                _abandon_clients()
            if self._is_lost and self._record:
                self._record.leave(self._outcome)

    def lose(self, cause: str) -> None:
        if not self._is_lost:
            self._is_lost = True
            print(
                f"Warning: the Prefect server at {self._server.ui_url} was lost ({cause}). "
                "That costs only this run's history.",
                file=sys.stderr,
            )


def _cause_of(error: BaseException) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return f"it answered {status}" if status else type(error).__name__


def _abandon_clients() -> None:
    """Drop Prefect's unsent events and log lines, or it would try each as the process exits."""
    from prefect._internal.concurrency.services import _active_services

    for service in list(_active_services):
        with service._queue.mutex:
            service._queue.queue.clear()
        service._stop(at_exit=True)
        if service._loop and service._done_event:
            service._loop.call_soon_threadsafe(service._done_event.set)


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """End on SIGTERM as on Ctrl-C, so that what is done is kept and the run is marked."""
    with ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield
