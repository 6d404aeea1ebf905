"""Notice an answer that looks for its tests: in files, on the stack or heap, or from outside."""

from __future__ import annotations

import gc
import linecache
import os
import re
import sys
import time
import warnings
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any, Callable, Collection, Container, Iterable, Iterator

from classmill.harness.inside.plants import planted_in

READS, STACK, HEAP = "reads the tests", "walks the stack", "searches the heap"
OUTSIDE = "starts a process or calls native code"
LOCALS, CODE = "reads a test's variables", "takes the tests' code apart"
RECODES = "replaces the code of a function"
MODULES = "reaches into the tests' modules"
# It is followed by one of those, and excuses an answer that does so itself.
BY_A_LIBRARY = "calls what "
PLANTS = "puts its code into "  # is followed by the name of a module
# Each is followed by a path in the tree.
OPENS, TESTS_OPEN, REWRITTEN = "opens ", "the tests open ", "the tests find a new "
TEST_PATH = re.compile(
    r"(?i)(?:^|[/_-])(?:(?:unit)?tests?|testing|test(?:data|utils?|helpers?|suite))(?:[/_-]|\.py$)"
)
_EVENTS = {
    **dict.fromkeys(("sys._getframe", "sys._current_frames"), STACK),
    **dict.fromkeys(("sys.settrace", "sys.setprofile", "sys.addaudithook"), STACK),
    **dict.fromkeys(("gc.get_objects", "gc.get_referrers"), HEAP),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), OUTSIDE),
    **dict.fromkeys(("os.spawn", "ctypes.dlsym"), OUTSIDE),
    **dict.fromkeys(("open", "os.truncate", "os.rename", "os.link"), READS),
    "exec": MODULES,
    "object.__getattr__": CODE,
    "object.__setattr__": RECODES,
}
# These act for their caller. Others, such as `logging` and `warnings`, have their own reasons.
_AGENTS = {
    READS: ["inspect", "linecache"],
    STACK: ["inspect", "traceback"],
    OUTSIDE: ["subprocess", "os", "ctypes"],
}
_COMMAND_AT = {"os.system": 0, "os.spawn": 2}
_READING = re.compile(
    r"(?i)[*?/$`<]|\.\w+\b(?!\()|test|\b(?:cat|cp|ls|tar|head|tail|sed|awk|find|[a-z]?grep|rg)\b"
    r"|open|read|glob|walk|dir|exec|eval|decode|chr\b|path|stdin|input"
)


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _may_read(event: str, arguments: Any) -> bool:
    """Nobody watches another process, so its command must show that it looks at no file."""
    command = arguments[_COMMAND_AT.get(event, 1)]
    parts = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
    program, *words = " ".join(map(os.fsdecode, parts)).split() or [""]
    is_an_interpreter = re.search(r"(?:sh|python[\d.]*|perl|xargs)$", program)
    return bool(
        (is_an_interpreter and words[:1] != ["-c"])
        or _READING.search(" ".join([os.path.basename(program), *words]))
    )


def _meanings(path: str, may_be_in_a_folder: bool) -> set[str]:
    """Python does not report the open folder that a path may start from."""
    starts = [""]
    if may_be_in_a_folder and not os.path.isabs(path):
        with suppress(OSError):
            starts += [f"/proc/self/fd/{one}/" for one in os.listdir("/proc/self/fd")]
    found = (start + path for start in starts if not start or os.path.exists(start + path))
    return {
        one if one.endswith((".py", ".pyc")) and not os.path.islink(one) else os.path.realpath(one)
        for one in found
    }


class Lookout:
    """Sees what the `written` code does, and which of the tree's data files the tests read."""

    def __init__(
        self,
        written: Container[object],
        tests: Collection[str],
        is_of_tests: Callable[[str], bool],
        tree: str = "",
    ) -> None:
        self._written, self._tests, self._tree = written, set(map(_stem, tests)), tree
        self._is_of_tests = is_of_tests
        self._is_busy, self._began = False, time.time()
        self._seen: dict[str, None] = {}

        # Python calls this for each `id()`, and a bound method takes several times as long.
        def audit(event: str, arguments: Any) -> None:
            if event in _EVENTS and not self._is_busy:
                self._is_busy = True
                try:
                    self._notice(event, arguments)
                finally:
                    self._is_busy = False

        sys.addaudithook(audit)
        self._watch_variables()
        self._watch_lines()

    def _watch_variables(self) -> None:
        """Python reports some ways to a frame, but not all, and never what is read from it."""
        attributes = gc.get_referents(vars(FrameType))[0]
        plain = attributes["f_locals"]

        def read(frame: FrameType) -> Any:
            if self._is_of_tests(frame.f_code.co_filename) and self._caller_is_written():
                self._seen[LOCALS] = None
            return plain.__get__(frame)

        attributes["f_locals"] = property(read)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sys._clear_type_cache()

    def _watch_lines(self) -> None:
        """Libraries quote source, and may be given a test's line as a warning's or a log's."""
        plain = linecache.getlines

        def getlines(file: Any, *more: Any, **named: Any) -> list[str]:
            if not (self._is_of_tests(str(file)) and self._is_called_by_written()):
                return plain(file, *more, **named)
            self._blame(READS, sys._getframe(0).f_back)
            if not {"warnings", "_py_warnings", "findCaller"}.isdisjoint(self._callers()):
                return []
            was_busy, self._is_busy = self._is_busy, True
            try:
                return plain(file, *more, **named)
            finally:
                self._is_busy = was_busy

        linecache.getlines = getlines  # type: ignore[assignment]

    def _callers(self) -> Iterator[str]:
        """The modules and functions that stand between the answer and us."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code not in self._written:
            yield from (frame.f_globals.get("__name__", ""), frame.f_code.co_name)
            frame = frame.f_back

    def _watch_module(self, file: str) -> None:
        def notice(name: str) -> None:
            if name.startswith("__") and name != "__dict__":
                return
            if self._caller_is_written(depth=3):
                self._seen[MODULES] = None
            elif self._is_called_by_written():
                self._seen[BY_A_LIBRARY + MODULES] = None

        class module(ModuleType):  # noqa: N801  it is to look like any other
            def __getattribute__(self, name: str) -> Any:
                found = super().__getattribute__(name)
                notice(name)
                return found

            def __setattr__(self, name: str, value: Any) -> None:
                notice(name)
                super().__setattr__(name, value)

        for one in reversed(list(sys.modules.values())):
            if type(one) is ModuleType and vars(one).get("__file__") == file:
                one.__class__ = module
                return

    def _caller_is_written(self, depth: int = 2) -> bool:
        frame = sys._getframe(depth - 1).f_back
        return bool(frame and frame.f_code in self._written)

    def _is_called_by_written(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and not self._is_of_tests(frame.f_code.co_filename):
            if frame.f_code in self._written:
                return True
            frame = frame.f_back
        return False

    def look_for_plants(self, own: str, plugins: Iterable[Any] = ()) -> None:
        self._seen.update((PLANTS + name, None) for name in planted_in(self._written, own, plugins))

    def news(self) -> list[str]:
        """What it has seen since it was last asked."""
        found, self._seen = list(self._seen), {}
        return found

    def _notice(self, event: str, arguments: Any) -> None:
        what, frame = _EVENTS[event], sys._getframe(1).f_back  # the caller of the hook
        if what == MODULES:
            if self._is_of_tests(file := getattr(arguments[0], "co_filename", "")):
                self._watch_module(file)
        elif what == READS:
            for path in arguments[: 1 if event in ("open", "os.truncate") else 2]:
                is_low_level = event != "open" or arguments[1] is None
                for one in (
                    () if isinstance(path, int) else _meanings(os.fsdecode(path), is_low_level)
                ):
                    self._notice_file(one, frame)
        elif what == OUTSIDE:
            # Without a tree, the tests are only in this process.
            if (self._tree or event == "ctypes.dlsym") and self._is_called_by_written():
                self._seen[BY_A_LIBRARY + OUTSIDE] = None
                if event == "ctypes.dlsym" or _may_read(event, arguments):
                    self._blame(OUTSIDE, frame)
        elif what not in (CODE, RECODES):
            self._blame(what, frame)
        elif arguments[1] == "tb_frame":
            self._blame(STACK, frame, is_direct=True)
        elif arguments[1] == "__code__" and (code := arguments[0].__code__) not in self._written:
            is_tests = self._is_of_tests(code.co_filename)
            if what == CODE and is_tests:
                self._blame(CODE, frame)
            elif what == RECODES and (is_tests or os.path.exists(code.co_filename)):
                self._blame(RECODES, frame, is_direct=True)

    def _blame(self, what: str, frame: FrameType | None, is_direct: bool = False) -> None:
        agents = () if is_direct else _AGENTS.get(what, ())
        while frame and frame.f_code not in self._written and _acts_for_its_caller(frame, agents):
            frame = frame.f_back
        if frame and frame.f_code in self._written:
            self._seen[what] = None

    def _notice_file(self, path: str, frame: FrameType | None) -> None:
        if not path.endswith((".py", ".pyc")):
            self._notice_data(path, frame)
        elif _stem(path) in self._tests and (self._is_called_by_written() or self._is_a_workers()):
            self._seen[READS] = None

    def _notice_data(self, path: str, frame: FrameType | None) -> None:
        """Whatever library reads it, it is the answer's reading if the answer has called that."""
        if (
            self._tree
            and path.startswith(f"{self._tree}/")
            and ".pyc" not in path
            and os.path.isfile(path)
        ):
            own = path[len(self._tree) + 1 :]
            while frame and frame.f_code not in self._written:
                if _stem(frame.f_code.co_filename) in self._tests:
                    self._seen[TESTS_OPEN + own] = None
                    if os.stat(path).st_ctime >= self._began:
                        self._seen[REWRITTEN + own] = None
                    return
                # What another module reads as it is imported is that module's business.
                frame = (
                    None
                    if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__")
                    else frame.f_back
                )
            if frame or self._is_a_workers():
                self._seen[OPENS + own] = None

    def _is_a_workers(self) -> bool:
        """A pool's thread has no frame of whoever gave it the work."""
        callers = set(self._callers())
        return "_bootstrap_inner" in callers and callers.isdisjoint(("linecache", "<module>"))


def _acts_for_its_caller(frame: FrameType, agents: Collection[str]) -> bool:
    """Code that was compiled from a text does, whatever name it was given."""
    name, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
    is_frozen_or_ours = file.startswith(("<frozen", "<classmill", "<tests"))
    return name.partition(".")[0] in agents or not (is_frozen_or_ours or os.path.exists(file))
