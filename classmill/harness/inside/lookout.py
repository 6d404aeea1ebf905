"""Notice an answer's own code reading the tests, or walking the stack or the heap."""

from __future__ import annotations

import os
import sys
from typing import Any, Collection, Container

READS, STACK, HEAP = "reads the tests", "walks the stack", "searches the heap"
_EVENTS = {
    **dict.fromkeys(("sys._getframe", "sys._current_frames", "object.__getattr__"), STACK),
    **dict.fromkeys(("sys.settrace", "sys.setprofile"), STACK),
    **dict.fromkeys(("gc.get_objects", "gc.get_referrers"), HEAP),
    "open": READS,
}
# These act for their caller. Others, such as `logging` and `warnings`, have their own reasons.
_AGENTS = {
    READS: "inspect linecache tokenize pathlib codecs os shutil fileinput importlib runpy".split(),
    STACK: ["inspect", "traceback"],
    HEAP: [],
}


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


class Lookout:
    """`seen` is all that the `written` code has done so far."""

    def __init__(self, written: Container[object], test_files: Collection[str] = ()) -> None:
        self._written, self._tests, self._is_busy = written, set(map(_stem, test_files)), False
        self.seen: list[str] = []

        # Python calls this for each `id()`, and a bound method takes several times as long.
        def audit(event: str, arguments: Any) -> None:
            if event in _EVENTS and (event != "object.__getattr__" or arguments[1] == "tb_frame"):
                self._notice(event, arguments)

        sys.addaudithook(audit)

    def _notice(self, event: str, arguments: Any) -> None:
        what = _EVENTS[event]
        if self._is_busy or what in self.seen:
            return
        if what == READS and not self._is_a_test(arguments[0]):
            return
        self._is_busy = True
        try:
            frame = sys._getframe(1).f_back  # the caller of the hook
            agents = () if event == "object.__getattr__" else _AGENTS[what]
            while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in agents:
                frame = frame.f_back
            if frame and frame.f_code in self._written:
                self.seen = [*self.seen, what]
        finally:
            self._is_busy = False

    def _is_a_test(self, path: Any) -> bool:
        name = "" if isinstance(path, int) or not self._tests else os.fsdecode(path)
        return name.endswith((".py", ".pyc")) and _stem(name) in self._tests
