"""Give each failure its traceback, with the lines of the answer and of the tests."""

import re
from collections.abc import Callable
from functools import cache

from classmill.harness.inside.outcomes import Execution

_FRAME = re.compile(r"^([^\t\n]+)\t(\d{1,7})\t([^\t\n]+)$", re.M)
_LONGEST_LINE = 200

Source = tuple[str, str]  # the name to show, and the text


def with_tracebacks(execution: Execution, source_of: Callable[[str], Source | None]) -> Execution:
    """`source_of` takes a file's name in the sandbox. Frames of other files are left out."""

    @cache
    def lines_of(file: str) -> tuple[str, list[str]] | None:
        return (found := source_of(file)) and (found[0], re.split(r"\r\n?|\n", found[1]))

    @cache
    def text_of(frames: str) -> str:
        parts = []
        for file, number, function in _FRAME.findall(frames):
            if source := lines_of(file):
                line = "".join(source[1][int(number) - 1 : int(number)]).strip()[:_LONGEST_LINE]
                parts.append(f"{source[0]}, line {number}, in {function}\n    {line}")
        return "\n".join(parts)

    for run in execution.values():
        for outcome in (run["error"], *run["outcomes"].values()):
            if text := text_of(str(outcome.pop("frames", ""))):
                outcome["traceback"] = text
    return execution
