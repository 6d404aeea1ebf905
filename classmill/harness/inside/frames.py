"""Where an exception came from. No file is read here: the host has the texts."""

from __future__ import annotations

_LIBRARIES = ("/site-packages/", "/lib/python3", "<frozen ")
_FIRST, _LAST = 8, 8


def frames_of(error: BaseException) -> str:
    """A line for each, with its file, its line and its function."""
    trace, frames = error.__traceback__, []
    while trace is not None:
        code = trace.tb_frame.f_code
        if not any(part in code.co_filename for part in _LIBRARIES):
            frames.append(f"{code.co_filename:.300}\t{trace.tb_lineno}\t{code.co_name:.100}")
        trace = trace.tb_next
    return "\n".join(frames[:_FIRST] + frames[_FIRST:][-_LAST:])
