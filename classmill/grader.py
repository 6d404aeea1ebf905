"""`classmill.Grader`. As in `api`, each method imports what it needs."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from classmill.core.errors import UsageError
from classmill.core.settings import load_settings

if TYPE_CHECKING:
    from classmill.adapters.grading import Grading


class Grader:
    """Grades answers to a benchmark as `eval` does, and writes nothing to the store.

    It is safe from several threads. A copy that is pickled or forked starts sandboxes of its own.
    A reward is 0 or 1, and its tests stop at the first failure. With `partial_credit`, it is the
    share that the answer passes of the tests that the empty skeleton fails.
    """

    def __init__(
        self,
        benchmark: str | os.PathLike[str],
        store: str | os.PathLike[str] | None = None,
        *,
        partial_credit: bool = False,
        seed: int = 0,
        python: str | os.PathLike[str] | None = None,
        sandbox: str | None = None,
        image: str | None = None,
        timeout: float | None = None,
        workers: int | None = None,
    ) -> None:
        from classmill.problems.benchmarks import open_benchmark
        from classmill.scoring.evaluation import require_tests
        from classmill.scoring.submission import ScoringOptions

        where = {"python": python, "sandbox": sandbox, "image": image, "workers": workers}
        settings = load_settings(store=store, answer_timeout=timeout, **where)
        opened, self._benchmark = open_benchmark(settings, os.fspath(benchmark), may_write=False)
        require_tests(self._benchmark)
        self._settings = replace(settings, store=opened.location)
        self._seed = ScoringOptions(seed=seed, metrics=()).seed  # which refuses one out of range
        self._partial_credit = partial_credit
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_started")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.Lock()
        self._started: dict[int, Grading] = {}  # by process

    def _grading(self) -> Grading:
        from classmill.adapters.grading import Grading
        from classmill.store.store import Store

        with self._lock:
            if (pid := os.getpid()) not in self._started:
                store = Store.at(self._settings)
                self._started[pid] = Grading(store, self._settings, self._benchmark, self._seed)
                weakref.finalize(self, _close, self._started)
            return self._started[pid]

    def dataset(
        self,
        split: str | None = None,
        *,
        test_share: float = 0.2,
        chat: bool = False,
        checked: bool = False,
        docs: str = "all",
        context: str = "project",
    ) -> list[dict[str, Any]]:
        """Rows with `task_id`, `prompt` and `repository_name`.

        The splits "train" and "test" share no repository. With `chat`, a prompt is a list of
        messages. With `checked`, each reference is run now, and one that fails here is left out.
        """
        from classmill.adapters.datasets import rows_of, split_of

        problems = split_of(self._benchmark.problems, split, test_share)
        faults = self._grading().faults(one.task_id for one in problems) if checked else {}
        for fault in faults.values():
            warnings.warn(f"Left out: {fault}", stacklevel=2)
        usable = [one for one in problems if one.task_id not in faults]
        rows = rows_of(usable, docs, context, self._settings.context_tokens)
        for row in rows if chat else ():
            row["prompt"] = [{"role": "user", "content": row["prompt"]}]
        return rows

    def grade(self, task_ids: Sequence[str], completions: Sequence[Any]) -> list[dict[str, Any]]:
        """The verdict on each completion.

        It has `passed`, `tests_passed`, `tests_total`, `failure_kind`, `message` and `not_taken`.
        A completion is a reply's text, chat messages, or a dictionary with a `patch` or `files`.
        Raises `ClassmillError` for a fault that is not the answer's, such as a missing package.
        """
        return self._grading().grade(task_ids, completions)

    def reward(
        self, completions: Sequence[Any], task_id: Sequence[str] | None = None, **_ignored: Any
    ) -> list[float]:
        """The reward for each completion. The signature is the one that TRL calls."""
        if task_id is None:
            raise UsageError("A reward needs task_id: keep that column in the training data.")
        return self._grading().rewards(task_id, completions, self._partial_credit)

    def close(self) -> None:
        """Ends the sandboxes. A later call starts new ones."""
        with self._lock:
            _close(self._started)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close(started: dict[int, Grading]) -> None:
    """Ends this process's sandboxes, and not those of the process that it was forked from."""
    if grading := started.pop(os.getpid(), None):
        grading.close()
