"""Long-lived parser processes, so that a crash or a hang costs one file.

They are plain subprocesses: `multiprocessing` would re-import the caller's script, and a Dask
worker may not use it at all.
"""

import contextlib
import itertools
import json
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

from classmill.core.cancellation import CancelledError
from classmill.core.errors import ClassmillError
from classmill.core.guards import Guard, tether
from classmill.extract.worker import Failure, receive, send

Result = TypeVar("Result")
Call = tuple[Any, ...]

# Large enough to hide the cost of a round trip, small enough that workers finish together.
_BATCH_BYTES = 200_000
_BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from classmill.extract.worker import main; import classmill.extract.file; main()"
)
_START_SECONDS = 120


class _Worker:
    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._guard: Guard | None = None
        self.is_ready = False
        self.deadline: float | None = None
        self.timed_out = False

    def start(self) -> subprocess.Popen[bytes]:
        if self.process is None:
            # -P keeps the working folder, which may be the mined code, off the import path.
            path = json.dumps([entry for entry in sys.path if entry])
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._guard = tether(self.process)
            _widen_pipes(self.process)
        return self.process

    def ask(self, request: bytes, timeout: float) -> bytes | Failure:
        process = self.start()
        assert process.stdin is not None
        assert process.stdout is not None
        self.timed_out, self.deadline = False, time.monotonic() + timeout
        try:
            send(process.stdin, request)
            return receive(process.stdout)
        except (EOFError, OSError):
            self.stop()
            if self.timed_out:
                return Failure("timeout", f"not done after {timeout:g} s")
            return Failure("crashed", f"the parser ended with status {process.returncode}")
        finally:
            self.deadline = None

    def kill(self) -> None:
        if (process := self.process) is not None:
            process.kill()

    def stop(self) -> None:
        process, self.process, self.is_ready = self.process, None, False
        if process is not None:
            process.kill()
            if self._guard is not None:
                self._guard.close()
            with contextlib.suppress(OSError), process:
                pass  # leaving the block closes the pipes and reaps the process


class _Waiting(NamedTuple):
    # A lone batch goes first. Behind other repositories' files, the few licences that each reads
    # last would make them all finish at once, and leave the parsers idle.
    is_one_of_many: bool
    arrival: int
    future: Future[list[bytes | Failure]]
    work: Callable[[], list[bytes | Failure]]


class ParserPool:
    def __init__(self, workers: int) -> None:
        self._workers = [_Worker() for _ in range(workers)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(workers, "classmill-parser")
        self._waiting: queue.PriorityQueue[_Waiting] = queue.PriorityQueue()
        self._arrivals = itertools.count()
        self._closed = threading.Event()
        threading.Thread(target=self._watch_deadlines, daemon=True).start()

    def start(self) -> None:
        """Start the processes now, so that their imports overlap the first fetch."""
        for worker in self._workers:
            worker.start()

    def map(
        self, function: Callable[..., Result], calls: Sequence[Call], timeout: float
    ) -> list[Result | Failure]:
        """The result of each call. Its last argument is the text to work on."""
        batches = list(_batches(calls))
        futures: list[Future[list[bytes | Failure]]] = [Future() for _ in batches]
        try:
            for future, batch in zip(futures, batches, strict=True):
                work = partial(self._run, function, batch, timeout)
                self._waiting.put(_Waiting(len(batches) > 1, next(self._arrivals), future, work))
                self._threads.submit(self._run_next)
        except RuntimeError:
            raise CancelledError from None
        results: list[Result | Failure] = []
        futures.reverse()
        while futures:
            for reply in futures.pop().result():
                results += [reply] if isinstance(reply, Failure) else pickle.loads(reply)
        return results

    def _run_next(self) -> None:
        waiting = self._waiting.get()
        try:
            waiting.future.set_result(waiting.work())
        except BaseException as error:
            waiting.future.set_exception(error)

    def _run(
        self, function: Callable[..., Any], batch: list[Call], timeout: float
    ) -> list[bytes | Failure]:
        worker = self._idle.get()
        try:
            reply = self._ask(worker, function, batch, timeout)
            if not isinstance(reply, Failure) or (len(batch) == 1 and reply.reason == "timeout"):
                return [reply]
            # A file is blamed only once it has failed alone, in a process that was alive.
            return [self._ask(worker, function, [call], timeout) for call in batch]
        finally:
            self._idle.put(worker)

    def _ask(
        self, worker: _Worker, function: Callable[..., Any], calls: list[Call], timeout: float
    ) -> bytes | Failure:
        if self._closed.is_set():
            raise CancelledError
        reply = None
        if not worker.is_ready:
            # An empty request first, so that no file is charged for the start or its failure.
            reply = worker.ask(pickle.dumps((function, [])), _START_SECONDS)
            worker.is_ready = not isinstance(reply, Failure)
        if worker.is_ready:
            reply = worker.ask(pickle.dumps((function, calls), pickle.HIGHEST_PROTOCOL), timeout)
        elif not self._closed.is_set():
            raise ClassmillError(f"a parser process did not start ({reply!r}).")
        if reply is None or self._closed.is_set():
            raise CancelledError
        return reply

    def _watch_deadlines(self) -> None:
        while not self._closed.wait(0.1):
            for worker in self._workers:
                if (deadline := worker.deadline) is not None and deadline < time.monotonic():
                    worker.timed_out = True
                    worker.kill()

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()  # what still waits fails at once
        while not self._waiting.empty():
            self._run_next()
        for worker in self._workers:
            worker.stop()


def _batches(calls: Sequence[Call]) -> Iterator[list[Call]]:
    batch: list[Call] = []
    size = 0
    for call in calls:
        batch.append(call)
        size += len(call[-1]) + 200
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _widen_pipes(process: subprocess.Popen[bytes]) -> None:
    """With room for a whole batch, a worker need not wait for a busy parent. Linux only."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl

        for pipe in filter(None, (process.stdin, process.stdout)):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
