"""Talk to the server in one sandbox, and replace it when a job has spoiled it."""

import threading
from contextlib import suppress
from typing import NamedTuple

from classmill.core.cancellation import CancelledError
from classmill.core.errors import SetupError
from classmill.core.inside.tagging import Message, decode, encode
from classmill.sandbox.base import Channel, Limits, Sandbox
from classmill.sandbox.inside.messages import (
    Ended,
    Fault,
    Greeting,
    Reply,
    Request,
    Setup,
    opening,
    python_arguments,
)
from classmill.sandbox.inside.watching import MOST_WALL_FACTOR

_START_SECONDS = 300
VARIABLES = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    # Each thread's heap would count against the limit on memory, and each pool's against processes.
    **dict.fromkeys(("MALLOC_ARENA_MAX", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    "MKL_NUM_THREADS": "1",
}


class JobError(SetupError):
    """The sandbox has started, so the cause may lie in the job."""


class Launch(NamedTuple):
    """How a server is started, as in `Setup`. Jobs with the same launch can share one."""

    sandbox: Sandbox
    limits: Limits
    program: str
    preload: tuple[str, ...] = ()
    seed: int = 0
    options: tuple[str, ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        return VARIABLES | {"PYTHONHASHSEED": str(self.seed)}

    def setup(self, folder: str) -> Setup:
        """`folder` is the one that the server may write to."""
        places = {"TMPDIR": folder, "HOME": f"{folder}/work"}
        return Setup(
            self.program,
            list(self.options),
            list(self.preload),
            self.variables | places | {"PATH": "/usr/local/bin:/usr/bin:/bin"},
            self.limits._asdict(),
            self.sandbox.is_isolated,
            self.sandbox.needs_process_limit,
        )


class Session:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.sandbox, self.limits = launch, launch.sandbox, launch.limits
        self._channel: Channel | None = None
        self._is_cancelled = False

    def greeting(self) -> Greeting:
        if self._channel is None:
            self._greeting = self._start()
        return self._greeting

    def _start(self) -> Greeting:
        try:
            channel = self.sandbox.start(python_arguments(), self.launch.variables, self.limits)
        except OSError as error:
            raise SetupError(f"The {self.sandbox.name} sandbox did not start: {error}") from None
        self._channel = channel
        said = self._ask(opening(self.launch.setup(channel.folder)), _START_SECONDS)
        if isinstance(said, Greeting):
            return said
        errors = " ".join(self.close().split()) or "it gave no answer"
        cause = said.cause if isinstance(said, Fault) else errors
        raise SetupError(f"The {self.sandbox.name} sandbox did not start: {cause}")

    def _ask(self, text: str, seconds: float) -> object:
        """None if the server has ended."""
        channel, parts = self._channel, [b""]
        assert channel is not None
        deadline = threading.Timer(min(seconds, threading.TIMEOUT_MAX), channel.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(OSError, ValueError):
                if not self._is_cancelled:
                    channel.send(text.encode() + b"\n")
                    while not parts[-1].endswith(b"\n") and (data := channel.receive()):
                        parts.append(data)
                    return decode(b"".join(parts).decode())
        finally:
            deadline.cancel()
        if self._is_cancelled:
            raise CancelledError
        return None

    def run(self, job: Message, seconds: list[float]) -> Ended:
        """`seconds` has the time limit of each of the job's steps."""
        # A job is blamed for the end of a sandbox only once it has ended a new one too.
        for _ in range(2):
            self.greeting()
            reply = self._ask(encode(Request(job, seconds)), MOST_WALL_FACTOR * sum(seconds) + 60)
            if not isinstance(reply, Reply) or not reply.is_clean:
                self.close()
            if isinstance(reply, Reply):
                for fault in (ended := reply.ended()).all_of(Fault):
                    raise JobError(f"The sandbox cannot run a job: {fault.cause}")
                return ended
        self.greeting()  # which fails if it is the machine that is at fault
        return Ended("crash", [], [0.0])

    def cancel(self) -> None:
        """From another thread."""
        self._is_cancelled = True
        if (channel := self._channel) is not None:
            channel.kill()

    def close(self) -> str:
        channel, self._channel = self._channel, None
        return channel.close() if channel is not None else ""
