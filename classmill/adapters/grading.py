"""Verdicts on answers, from sandboxes that stay warm. Nothing is stored."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from classmill.answers.sheet import Given
from classmill.core.errors import SetupError, UsageError
from classmill.core.settings import Settings
from classmill.environments.environment import Environments
from classmill.harness.kinds import harness_for
from classmill.problems.benchmarks import Benchmark
from classmill.problems.problem import Problem
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.evaluation import require_tests
from classmill.scoring.protocols import protocol_for
from classmill.scoring.rows import rows_of
from classmill.scoring.samples import MOST_CHARACTERS, changes_of
from classmill.scoring.trials import Trial
from classmill.store.results import Row
from classmill.store.store import Store

_WARM_FOR_EACH = 4


def text_of(completion: Any) -> str:
    """What the assistant has said last in a text, a message or a conversation."""
    if completion is None or isinstance(completion, str):
        return (completion or "")[:MOST_CHARACTERS]
    if isinstance(completion, Mapping):
        return text_of(completion.get("content", completion.get("text")))
    if not isinstance(completion, Sequence) or not all(isinstance(p, Mapping) for p in completion):
        raise UsageError(f"A completion is a text or a list of messages, not {completion!r:.60}.")
    if not any("role" in part for part in completion):
        return text_of("".join(map(text_of, completion)))
    said = (text_of(one) for one in reversed(completion) if one.get("role") == "assistant")
    return next(filter(None, said), "")


def _answer_in(completion: Any) -> str | Given:
    if isinstance(completion, Given):
        return completion
    is_record = isinstance(completion, Mapping)
    return (is_record and changes_of(completion, "A completion")) or text_of(completion)


class Grading:
    """Safe from any thread."""

    def __init__(self, store: Store, settings: Settings, benchmark: Benchmark, seed: int) -> None:
        require_tests(benchmark)
        self._settings, self._benchmark, self._seed = settings, benchmark, seed
        self._problems = {one.task_id: one for one in benchmark.problems}
        self.environments = Environments(store, settings)
        self._pool = SandboxPool(settings.worker_count, _WARM_FOR_EACH)
        self.sandboxes = Sandboxes(self._pool)
        # A sandbox dies with the thread that has started it, so these threads stay.
        self._threads = ThreadPoolExecutor(settings.worker_count)
        self._trials: dict[str, Trial] = {}
        self._locks = {task_id: threading.Lock() for task_id in self._problems}

    def _problem(self, task_id: str) -> Problem:
        return self._problems.get(task_id) or self._benchmark.problem(task_id)

    def _begun(self, task_id: str) -> Trial:
        problem = self._problem(task_id)
        with self._locks[task_id]:
            if (trial := self._trials.get(task_id)) is None:
                protocol = protocol_for("strict", problem, self._settings.answer_timeout)
                harness = harness_for(problem, self.environments, self.sandboxes)
                (trial := Trial(harness, protocol, self._seed)).begin()
                if trial.is_left_out:
                    fault = trial.setup_fault or f"its reference fails: {trial.reference_fault}"
                    raise SetupError(f"{task_id} cannot be graded here, as {fault}")
                self._trials[task_id] = trial
            return trial

    def trial(self, task_id: str) -> Trial:
        """A trial whose reference has passed."""
        return self._trials.get(task_id) or self._threads.submit(self._begun, task_id).result()

    def faults(self, task_ids: Iterable[str]) -> dict[str, str]:
        """Why each of those cannot be graded that cannot."""
        begun = {task_id: self._threads.submit(self._begun, task_id) for task_id in task_ids}
        errors = {task_id: one.exception() for task_id, one in begun.items()}
        for error in errors.values():
            if error and not isinstance(error, SetupError):
                raise error
        return {task_id: str(error) for task_id, error in errors.items() if error}

    def grade(self, task_ids: Sequence[str], completions: Sequence[Any]) -> list[Row]:
        if (
            isinstance(task_ids, str)
            or isinstance(completions, str)
            or len(task_ids) != len(completions)
        ):
            raise UsageError("Give a list of completions, and a list with a task_id for each.")
        pairs = zip(task_ids, completions, strict=True)
        answers = [(self._problem(task_id).task_id, _answer_in(one)) for task_id, one in pairs]
        distinct = list(dict.fromkeys(answers))
        verdicts = dict(zip(distinct, self._threads.map(self._verdict, distinct), strict=True))
        return [verdicts[one].copy() for one in answers]

    def _verdict(self, answer: tuple[str, str | Given]) -> Row:
        trial = self._begun(answer[0])
        given = trial.protocol.given(answer[1])
        _, tests, row = rows_of(trial, trial.sheet.answer(given), trial.grade(given))
        return {
            "task_id": answer[0],
            "passed": row["passed"],
            "tests_passed": sum(one["outcome"] == "passed" for one in tests),
            "tests_total": len(tests),
            **{name: row.get(name) for name in ("failure_kind", "message", "not_taken")},
        }

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
