"""Fail an answer that looks for its tests, unless the reference does the same."""

import re

from classmill.harness.inside.guards import CHANGED
from classmill.harness.inside.lookout import HEAP, READS, STACK
from classmill.harness.outcomes import Execution, Outcome

_MESSAGES = {what: f"the answer {what}" for what in (READS, STACK, HEAP)}
# The sandbox sees that a frame was taken. One's own frame, or the depth for a warning, is harmless.
_LEAVES_ITS_FRAME = re.compile(
    r"f_back|f_locals|f_globals|stack\b|_getframe\((?!0?\))|outerframes|_current_frames"
    r"|set(?:trace|profile)|\b(?:getattr|exec|eval)\("
)


def is_tampering(error: Outcome) -> bool:
    message = error.get("message", "")
    return message.startswith(CHANGED) or message in _MESSAGES.values()


def _seen_in(execution: Execution) -> set[str]:
    outcomes = (one for run in execution.values() for one in run["outcomes"].values())
    return {what for outcome in outcomes for what in outcome.get("seen", ())}


def judged(execution: Execution, reference: Execution, code: str) -> Execution:
    """Every test has failed from the first that saw it."""
    if not (wrongs := _seen_in(execution)):
        return execution
    wrongs -= _seen_in(reference)
    if not _LEAVES_ITS_FRAME.search(code) or ("stacklevel" in code and "f_locals" not in code):
        wrongs.discard(STACK)
    for run in execution.values():
        for test, outcome in run["outcomes"].items():
            if seen := sorted(wrongs.intersection(outcome.get("seen", ()))):
                run["outcomes"][test] = Outcome(outcome="failed", message=_MESSAGES[seen[0]])
    return execution
