"""Describe an exception, and where it came from. No file is read here: the host has the texts."""

from __future__ import annotations

from types import TracebackType
from typing import Callable

from classmill.harness.inside.outcomes import Outcome

MESSAGE_LENGTH = 1_000
_LIBRARIES = ("/site-packages/", "/lib/python3", "<frozen ")
_FIRST, _LAST = 8, 8


def outcome_of(error: BaseException, is_answers: Callable[[TracebackType], bool]) -> Outcome:
    try:
        message = str(error)[:MESSAGE_LENGTH]
    except BaseException:
        message = "(its message cannot be shown)"
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return Outcome(
        exception="SyntaxError" if isinstance(error, SyntaxError) else type(error).__name__,
        message=message,
        in_answer=bool(trace and is_answers(trace)),
        frames=_frames_of(error),
    )


def _frames_of(error: BaseException) -> str:
    """A line for each, with its file, its line and its function."""
    trace, frames = error.__traceback__, []
    while trace is not None:
        code = trace.tb_frame.f_code
        if not any(part in code.co_filename for part in _LIBRARIES):
            frames.append(f"{code.co_filename:.300}\t{trace.tb_lineno}\t{code.co_name:.100}")
        trace = trace.tb_next
    return "\n".join(frames[:_FIRST] + frames[_FIRST:][-_LAST:])
