"""Decide once on a class or a pair: it becomes a problem, or is rejected."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from classmill.core.errors import ClassmillError
from classmill.llm.asker import Asker
from classmill.llm.budget import WaitingError
from classmill.problems.formats.classeval import record_of
from classmill.problems.problem import Problem
from classmill.proving.rejection import RejectedError
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.store.journal import Journal
from classmill.store.results import Row

WAITING = "waiting"

Decision = Row  # a problem's record under "problem", or else a row of `rejected_problems`


def decide(
    journal: Journal,
    pool: SandboxPool,
    asker: Asker | None,
    attempt: Callable[..., Problem],
    *inputs: Any,
) -> Decision:
    """`attempt` gets the inputs, sandboxes and the asker, so it can depend on nothing else."""
    return journal.recall(_decision, attempt, *inputs, is_final=is_final, pool=pool, asker=asker)


def tally(decisions: Iterable[Decision]) -> str:
    steps = Counter(decision.get("step", "proven") for decision in decisions)
    return ", ".join(f"{count} {step}" for step, count in steps.most_common()) or "not needed"


def is_rejection(decision: Decision | None) -> bool:
    """One that is undecided, or waits for a batch, keeps its place in the draw."""
    return decision is not None and decision.get("step") not in (None, WAITING)


def is_final(decision: Decision) -> bool:
    return bool(decision.get("is_final", True))


def _decision(
    attempt: Callable[..., Problem], *inputs: Any, pool: SandboxPool, asker: Asker | None
) -> Decision:
    sandboxes = Sandboxes(pool)
    try:
        return {"problem": record_of(attempt(*inputs, sandboxes, asker))}
    except RejectedError as error:
        return vars(error) | {"is_final": error.is_final and not sandboxes.met_a_limit}
    except WaitingError as error:
        return {"step": WAITING, "reason": str(error), "is_final": False}
    except ClassmillError:
        raise  # a fault of the set-up
    except Exception as error:  # one odd candidate must not end a run over thousands
        place = traceback.extract_tb(error.__traceback__)[-1].name
        return {"step": "error", "reason": f"{error!r:.200} in {place}", "is_final": False}
