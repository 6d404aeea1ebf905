"""Do a piece of work in a copy of this process, so that nothing it does stays behind."""

from __future__ import annotations

import os
import select
import signal
from contextlib import suppress
from typing import Any, Callable, Iterator

from classmill.core.inside.tagging import decode, encode

_WALL_FACTOR = 4


def forked(work: Callable[[], Iterator[Any]], seconds: float) -> Iterator[Any]:
    """What it yields, and then None unless it came to its end. Each item may take so long.

    The limit is on CPU time, so that it does not depend on the machine's load.
    """
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        _be_child(work, seconds, writing)
    os.close(writing)
    pending = b""
    try:
        while select.select([reading], [], [], _WALL_FACTOR * seconds + 1)[0]:
            data = os.read(reading, 2**16)
            *lines, pending = (pending + data).split(b"\n")
            for line in lines:
                if not line:
                    return
                yield decode(line.decode())
            if not data:
                break
        yield None
    finally:
        os.close(reading)
        for end in (os.killpg, os.kill):
            with suppress(OSError):
                end(child, signal.SIGKILL)
        with suppress(OSError):
            os.waitpid(child, 0)


def _be_child(work: Callable[[], Iterator[Any]], seconds: float, writing: int) -> None:
    # A test may mock any of these.
    set_timer, get_pid, leave = signal.setitimer, os.getpid, os._exit
    try:
        os.setsid()
        own, pipe = get_pid(), os.fdopen(writing, "wb", 0)
        set_timer(signal.ITIMER_PROF, seconds)  # its signal ends the process
        for item in work():
            if get_pid() != own:  # a test's own fork, which has run on into our code
                break
            pipe.write(encode(item).encode() + b"\n")
            set_timer(signal.ITIMER_PROF, seconds)
        else:
            pipe.write(b"\n")
    finally:
        leave(0)
