"""The child process in which mined code is parsed: a loop that answers calls on its pipes."""

import gc
import pickle
import signal
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

_LENGTH = struct.Struct("<Q")


class Failure(NamedTuple):
    """Stands in for the result of a call that crashed or ran out of time."""

    reason: str
    detail: str


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would walk a growing syntax tree again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(_LENGTH.pack(len(message)))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    header = stream.read(_LENGTH.size)
    if len(header) == _LENGTH.size:
        (size,) = _LENGTH.unpack(header)
        if len(message := stream.read(size)) == size:
            return message
    raise EOFError


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        return Failure("crashed", ascii(error)[:300])


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    # Collecting while a tree is being built costs a third of the parse and frees nothing.
    gc.disable()
    try:
        while True:
            function, calls = pickle.loads(receive(requests))
            results = [_call(function, arguments) for arguments in calls]
            send(replies, pickle.dumps(results, pickle.HIGHEST_PROTOCOL))
            del calls, results
            gc.collect()
            gc.freeze()  # what is left is modules and caches
    except (EOFError, BrokenPipeError):
        return
