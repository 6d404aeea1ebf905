"""Notice an answer that looks for its tests: in files, on the stack or heap, or from outside."""

from __future__ import annotations

import os
import re
import sys
from types import FrameType
from typing import Any, Collection, Container

READS, STACK, HEAP = "reads the tests", "walks the stack", "searches the heap"
OUTSIDE = "starts a process or calls native code"
# Each is followed by a path in the tree.
OPENS, TESTS_OPEN = "opens ", "the tests open "
TEST_PATH = re.compile(
    r"(?i)(?:^|[/_-])(?:(?:unit)?tests?|testing|test(?:data|utils?|helpers?|suite))(?:[/_-]|\.py$)"
)
_EVENTS = {
    **dict.fromkeys(("sys._getframe", "sys._current_frames", "object.__getattr__"), STACK),
    **dict.fromkeys(("sys.settrace", "sys.setprofile", "sys.addaudithook"), STACK),
    **dict.fromkeys(("gc.get_objects", "gc.get_referrers"), HEAP),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), OUTSIDE),
    **dict.fromkeys(("os.spawn", "ctypes.dlsym"), OUTSIDE),
    "open": READS,
}
# These act for their caller. Others, such as `logging` and `warnings`, have their own reasons.
_AGENTS = {
    READS: "inspect linecache tokenize pathlib codecs os shutil fileinput importlib runpy".split(),
    STACK: ["inspect", "traceback"],
    HEAP: [],
    OUTSIDE: ["subprocess", "os", "ctypes"],
}


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


class Lookout:
    """Sees what the `written` code does, and which of the tree's data files the tests read."""

    def __init__(self, written: Container[object], tests: Collection[str], tree: str = "") -> None:
        self._written, self._tests, self._tree = written, set(map(_stem, tests)), tree
        self._is_busy = False
        self._seen: dict[str, None] = {}
        self._reported = 0

        # Python calls this for each `id()`, and a bound method takes several times as long.
        def audit(event: str, arguments: Any) -> None:
            if event in _EVENTS and not self._is_busy:
                self._is_busy = True
                try:
                    self._notice(event, arguments)
                finally:
                    self._is_busy = False

        sys.addaudithook(audit)

    def news(self) -> list[str]:
        """What it has seen since it was last asked."""
        found, self._reported = list(self._seen)[self._reported :], len(self._seen)
        return found

    def _notice(self, event: str, arguments: Any) -> None:
        what = _EVENTS[event]
        if event == "object.__getattr__" and arguments[1] != "tb_frame":
            return
        frame = sys._getframe(1).f_back  # the caller of the hook
        if what == READS:
            path = "" if isinstance(arguments[0], int) else os.fsdecode(arguments[0])
            if not path.endswith((".py", ".pyc")):
                self._notice_data(path, frame)
                return
            if _stem(path) not in self._tests:
                return
        agents = () if event == "object.__getattr__" else _AGENTS[what]
        while frame and frame.f_code not in self._written and _acts_for_its_caller(frame, agents):
            frame = frame.f_back
        if frame and frame.f_code in self._written:
            self._seen[what] = None

    def _notice_data(self, path: str, frame: FrameType | None) -> None:
        """Whatever library reads it, it is the answer's reading if the answer has called that."""
        path = os.path.realpath(path) if path and self._tree else ""
        if path.startswith(f"{self._tree}/") and ".pyc" not in path and os.path.isfile(path):
            own = path[len(self._tree) + 1 :]
            while frame and frame.f_code not in self._written:
                if _stem(frame.f_code.co_filename) in self._tests:
                    self._seen[TESTS_OPEN + own] = None
                    return
                # What another module reads as it is imported is that module's business.
                frame = (
                    None
                    if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__")
                    else frame.f_back
                )
            if frame:
                self._seen[OPENS + own] = None


def _acts_for_its_caller(frame: FrameType, agents: Collection[str]) -> bool:
    """Code that was compiled from a text does, whatever name it was given."""
    name, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
    is_frozen_or_ours = file.startswith(("<frozen", "<classmill", "<tests"))
    return name.partition(".")[0] in agents or not (is_frozen_or_ours or os.path.exists(file))
