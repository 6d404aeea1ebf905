"""Load a class among its context, and notice what its code does besides computing."""

from __future__ import annotations
import __future__

import builtins
import dis
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

MARK = "__mark__"
_CLASS_FILE, _CONTEXT_FILE = "<class>", "<context>"
_HARMFUL = {
    **dict.fromkeys(("os.fork", "os.forkpty", "os.exec", "os.posix_spawn"), "starts a process"),
    **dict.fromkeys(("os.system", "os.spawn", "subprocess.Popen"), "starts a process"),
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), "deletes files"),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo"), "opens a socket"),
    **dict.fromkeys(("socket.gethostbyname", "socket.gethostbyaddr"), "opens a socket"),
    **dict.fromkeys(("os.kill", "os.killpg"), "ends a process"),
}
_OUTSIDE_EVENTS = ("open", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "os.chdir")
_CLOCKS = (
    "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time sleep "
    "localtime mktime ctime"
)
_OUTSIDE_CALLS = {
    **dict.fromkeys(_CLOCKS.split(), "the clock"),
    **dict.fromkeys(("Random.random", "Random.getrandbits", "urandom"), "chance"),
    **dict.fromkeys(("getpid", "getcwd", "stat", "lstat", "uname", "input"), "the machine"),
    **dict.fromkeys(("get_terminal_size", "getsizeof", "get_ident"), "the machine"),
}
_CLOCK_METHODS = ("now", "utcnow", "today")
# What these do on the class's behalf never reaches a result.
_BYSTANDERS = frozenset(
    "importlib _frozen_importlib _frozen_importlib_external zipimport logging warnings linecache "
    "traceback _strptime encodings threading".split()
)
_RAISE = dis.opmap["RAISE_VARARGS"]
_WALL_FACTOR = 4


class Stopped(BaseException):
    """Not an `Exception`, which the class might catch."""


class Loader:
    """A module in three parts, so that only the class is compiled again for each mutant."""

    def __init__(self, before: str, after: str, module_name: str = "answer") -> None:
        warnings.simplefilter("ignore")
        self._name = module_name
        self._before = compile(before, _CONTEXT_FILE, "exec", dont_inherit=True)
        self._futures = self._before.co_flags & __future__.annotations.compiler_flag
        self._after = compile(after, _CONTEXT_FILE, "exec", self._futures, dont_inherit=True)
        self.marks: set[int] = set()

    def compiled(self, code: str, file: str = _CLASS_FILE) -> Any:
        return compile(code, file, "exec", self._futures, dont_inherit=True)

    def load(self, code: Any) -> dict[str, Any]:
        module = sys.modules[self._name] = ModuleType(self._name)
        names = vars(module)
        names.update({"__builtins__": vars(builtins), MARK: self._mark})
        for part in (self._before, code, self._after):
            exec(part, names)
        return names

    def _mark(self, number: int, condition: Any = None) -> bool:
        """A condition marks its number if it holds, and the next one if it does not."""
        holds = bool(condition[0]) if condition else True
        self.marks.add(number + (not holds))
        return holds


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement of the class or its context raised it."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    if trace is None or isinstance(error, AssertionError):
        return False
    code = trace.tb_frame.f_code
    is_own = code.co_filename in (_CLASS_FILE, _CONTEXT_FILE)
    return is_own and code.co_code[trace.tb_lasti] == _RAISE


def _is_bystanders(frame: FrameType | None) -> bool:
    while frame is not None:
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _BYSTANDERS:
            return True
        frame = frame.f_back
    return False


class Guard:
    """After each block, `harm`, `outside` and `hung` say what happened in it."""

    def __init__(self, forbids_harm: bool) -> None:
        self._is_on, self._forbids_harm = False, forbids_harm
        self.harm: str | None = None
        self.outside: str | None = None
        self.hung = False
        sys.addaudithook(self._audit)
        for number in (signal.SIGVTALRM, signal.SIGALRM):
            signal.signal(number, self._ring)
        nowhere = os.open(os.devnull, os.O_WRONLY)  # thousands of runs would pass the limit
        for descriptor in (1, 2):
            os.dup2(nowhere, descriptor)

    def _audit(self, event: str, _arguments: Any) -> None:
        if not self._is_on:
            return
        if event in _HARMFUL and self._forbids_harm and not _is_bystanders(sys._getframe(1)):
            self.harm = _HARMFUL[event]
            raise Stopped
        if event in _OUTSIDE_EVENTS and not _is_bystanders(sys._getframe(1)):
            self.outside = "files"

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call":
            what = _OUTSIDE_CALLS.get(function.__qualname__)
            what = "the clock" if function.__name__ in _CLOCK_METHODS else what
            # From Python 3.12, unittest times each test.
            is_runner = frame.f_globals.get("__name__") == "unittest.case"
            if what and not (is_runner or _is_bystanders(frame)):
                self.outside = what

    def _ring(self, _number: int, _frame: object) -> None:
        if self._is_on:
            self.hung = True
            raise Stopped

    @contextmanager
    def watching(self, seconds: float, is_thorough: bool = False) -> Iterator[None]:
        """The limit is on CPU time, so that it does not depend on the machine's load."""
        self.harm, self.outside, self.hung = None, None, False
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.05)
        signal.setitimer(signal.ITIMER_REAL, _WALL_FACTOR * seconds + 1, 0.05)
        try:
            try:
                self._is_on = True
                sys.setprofile(self._profile if is_thorough else None)
                yield
            finally:
                self._is_on = False
        except Stopped:
            pass
        finally:
            sys.setprofile(None)
            for timer in (signal.ITIMER_VIRTUAL, signal.ITIMER_REAL):
                signal.setitimer(timer, 0)
