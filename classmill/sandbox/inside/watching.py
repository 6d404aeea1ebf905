"""Watch a job's child: collect what it reports, and stop at the first limit that it passes."""

from __future__ import annotations

import os
import re
import select
import time
from contextlib import suppress

from classmill.core.inside.tagging import Message, encode
from classmill.sandbox.inside.messages import Reply

MIB = 2**20
# However busy the machine, a step ends after this many times its limit.
MOST_WALL_FACTOR = 10
_POLL_SECONDS = 0.1
_MOST_FILES, _FILES_IN_A_MIB = 20_000, 40
_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
_EVENT, _STEP, _DONE = b"e", b"s", b"d"


class Reporter:
    """The child's end. Its lines carry a random mark, so that a stray write is not believed."""

    def __init__(self, descriptor: int, mark: bytes) -> None:
        self._descriptor, self._mark, self._pid = descriptor, mark, os.getpid()
        # A test may mock any of these.
        self._write, self._getpid, self._exit = os.write, os.getpid, os._exit

    def _send(self, text: bytes) -> None:
        if self._getpid() != self._pid:  # a fork of the answer's, which has run on into our code
            self._exit(0)
        line = b"\n" + self._mark + text + b"\n"
        while line:
            line = line[self._write(self._descriptor, line) :]

    def event(self, value: Message) -> None:
        self._send(_EVENT + encode(value).encode())

    def next_step(self) -> None:
        self._send(_STEP)

    def done(self) -> None:
        self._send(_DONE)
        self._exit(0)


def _read(path: str) -> str:
    with suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""


class _Clock:
    """Time as an idle machine would take: wall time less the wait for a core, or else CPU time."""

    def __init__(self) -> None:
        self._waits: dict[str, float] = {}
        self._cpus: dict[str, float] = {}
        self.restart()

    def restart(self) -> None:
        self._start = time.monotonic(), sum(self._waits.values()), sum(self._cpus.values())

    def look(self, pids: list[str]) -> None:
        for pid in pids:
            with suppress(OSError, IndexError):
                fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
                self._cpus[pid] = (int(fields[11]) + int(fields[12])) / _TICKS
                for thread in os.listdir(f"/proc/{pid}/task"):
                    waited = _read(f"/proc/{pid}/task/{thread}/schedstat").split()[1]
                    self._waits[thread] = int(waited) / 1e9

    def seconds(self) -> float:
        wall = time.monotonic() - self._start[0]
        waited = sum(self._waits.values()) - self._start[1]
        cpu = sum(self._cpus.values()) - self._start[2]
        return max(wall - waited, cpu, wall / MOST_WALL_FACTOR)


def _memory_of(pid: str) -> int:
    """Pages that several processes share are divided among them."""
    text = _read(f"/proc/{pid}/smaps_rollup")
    return 1024 * sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", text)))


def _use_over(pids: list[str], most: int) -> bool:
    """Their sizes are quick to read, and never less than their shares."""
    pages = sum(int(size) for pid in pids for size in _read(f"/proc/{pid}/statm").split()[1:2])
    return pages * _PAGE > most and sum(map(_memory_of, pids)) > most


class Watch:
    def __init__(self, limits: dict[str, int], seconds: list[float], folder: str) -> None:
        self._limits, self._allowed, self._folder = limits, seconds, folder
        self._free_files = os.statvfs(folder).f_ffree
        self._mark = os.urandom(8).hex().encode()
        self._reports, self._reports_end = os.pipe()
        self._output, self._output_end = os.pipe()
        self._clock = _Clock()
        self._events: list[str] = []
        self._spent: list[float] = []
        self._pending = b""
        self._received = 0

    def in_child(self) -> Reporter:
        for descriptor in (1, 2):
            os.dup2(self._output_end, descriptor)
        for descriptor in (self._reports, self._output, self._output_end):
            os.close(descriptor)
        return Reporter(self._reports_end, self._mark)

    def until_end(self, child: int, requests: int) -> Reply:
        os.close(self._reports_end)
        os.close(self._output_end)
        try:
            ending = self._ending(child, requests)
        finally:
            os.close(self._reports)
            os.close(self._output)
        return Reply(ending, self._events, [*self._spent, self._clock.seconds()])

    def _ending(self, child: int, requests: int) -> str:
        sources, looked = [requests, self._reports, self._output], time.monotonic()
        while True:
            ready = select.select(sources, [], [], _POLL_SECONDS)[0]
            if requests in ready:  # nothing is sent during a job, so the other side is gone
                raise EOFError
            for source in ready:
                data = os.read(source, 2**16)
                self._received += len(data)
                if source == self._output:
                    if not data:
                        sources.remove(source)
                elif not data:
                    return "exit"
                elif self._take(data):
                    return "done"
            if self._received > self._limits["output_mib"] * MIB:
                return "output"
            if time.monotonic() - looked >= _POLL_SECONDS:
                looked = time.monotonic()
                passed = self._limit_passed(child)
                if passed:
                    return passed

    def _take(self, data: bytes) -> bool:
        """Whether the child has said that it is done."""
        *lines, self._pending = (self._pending + data).split(b"\n")
        for line in lines:
            if line.startswith(self._mark):
                text = line[len(self._mark) :]
                if text == _DONE:
                    return True
                if text != _STEP:
                    self._events.append(text[1:].decode(errors="replace"))
                elif len(self._spent) + 1 < len(self._allowed):
                    self._spent.append(self._clock.seconds())
                    self._clock.restart()
        return False

    def _limit_passed(self, child: int) -> str | None:
        is_isolated = os.getpid() == 1
        pids = [str(child)]
        if is_isolated:
            pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
        self._clock.look(pids)
        if self._clock.seconds() > self._allowed[len(self._spent)]:
            return "timeout"
        # One process alone is held by its own limit.
        if pids[1:] and _use_over(pids, self._limits["memory_mib"] * MIB):
            return "memory"
        most_files = max(_MOST_FILES, _FILES_IN_A_MIB * self._limits["disk_mib"])
        if is_isolated and self._free_files - os.statvfs(self._folder).f_ffree > most_files:
            return "disk"
        # A process that it started may hold the pipe open after it has gone.
        is_gone = _read(f"/proc/{child}/stat").rpartition(")")[2].startswith(" Z")
        return "exit" if is_gone and not select.select([self._reports], [], [], 0)[0] else None
