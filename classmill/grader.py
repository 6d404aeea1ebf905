"""`classmill.Grader`. As in `api`, each method imports what it needs."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from classmill.core.errors import UsageError
from classmill.core.settings import Settings, load_settings

if TYPE_CHECKING:
    from classmill.adapters.desk import Desk
    from classmill.adapters.orders import Judgement, Wanted
    from classmill.problems.benchmarks import Benchmark
    from classmill.serving.client import RemoteDesk


class Grader:
    """Grades answers to a benchmark as `eval` does, and writes nothing to the store.

    It is safe from several threads. A copy that is pickled or forked starts sandboxes of its own.
    A reward is 0 or 1, and its tests stop at the first failure. With `partial_credit`, it is the
    share that the answer passes of the tests that the empty skeleton fails.

    With a `url`, the answers go to `classmill serve`, and no store or sandbox is needed here. It
    waits up to `patience` seconds for a server that is gone. With `log`, each verdict is appended
    to that file under the name `model`, for `bench calibrate --rollouts`.
    """

    def __init__(
        self,
        benchmark: str | os.PathLike[str] | None = None,
        store: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        patience: float = 600,
        partial_credit: bool = False,
        log: str | os.PathLike[str] | None = None,
        model: str | None = None,
        seed: int = 0,
        python: str | os.PathLike[str] | None = None,
        sandbox: str | None = None,
        image: str | None = None,
        timeout: float | None = None,
        workers: int | None = None,
    ) -> None:
        from classmill.scoring.rollouts import RolloutFile

        name = None if benchmark is None else os.fspath(benchmark)
        local = {
            "store": store,
            "python": python,
            "sandbox": sandbox,
            "image": image,
            "workers": workers,
        }
        self._open: Callable[[], Desk | RemoteDesk]
        if url is not None:
            from classmill.serving.client import connect

            given = local | {"timeout": timeout, "seed": seed or None}
            if needless := [key for key, value in given.items() if value is not None]:
                raise UsageError(f"With a url, the server decides on {', '.join(needless)}.")
            self._open = connect(url, load_settings(token=token).token, name, patience)
        elif name is None:
            raise UsageError("A Grader needs a benchmark, or the url of `classmill serve`.")
        else:
            self._open = _opener(name, load_settings(answer_timeout=timeout, **local), seed)
        self._wanted: Wanted = "partial_credit" if partial_credit else "all_or_nothing"
        self._log = None if log is None else RolloutFile(Path(log), model)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_started")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.Lock()
        self._started: dict[int, Desk | RemoteDesk] = {}  # by process

    def _desk(self) -> Desk | RemoteDesk:
        with self._lock:
            if (pid := os.getpid()) not in self._started:
                self._started[pid] = self._open()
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
        rows, faults = self._desk().dataset(split, test_share, checked, docs, context)
        for fault in faults.values():
            warnings.warn(f"Left out: {fault}", stacklevel=2)
        for row in rows if chat else ():
            row["prompt"] = [{"role": "user", "content": row["prompt"]}]
        return rows

    def grade(self, task_ids: Sequence[str], completions: Sequence[Any]) -> list[dict[str, Any]]:
        """The verdict on each completion.

        It has `passed`, `tests_passed`, `tests_total`, `failure_kind`, `message` and `not_taken`.
        A completion is a reply's text, chat messages, or a dictionary with a `patch` or `files`.
        Raises `ClassmillError` for a fault that is not the answer's, such as a missing package.
        """
        return [one.verdict() for one in self._judgements(task_ids, completions, "verdict")]

    def reward(
        self, completions: Sequence[Any], task_id: Sequence[str] | None = None, **_ignored: Any
    ) -> list[float]:
        """The reward for each completion. The signature is the one that TRL calls."""
        if task_id is None:
            raise UsageError("A reward needs task_id: keep that column in the training data.")
        return [one.reward for one in self._judgements(task_id, completions, self._wanted)]

    def _judgements(
        self, task_ids: Sequence[str], completions: Sequence[Any], wanted: Wanted
    ) -> list[Judgement]:
        if (
            isinstance(task_ids, str)
            or isinstance(completions, str)
            or len(task_ids) != len(completions)
        ):
            raise UsageError("Give a list of completions, and a list with a task_id for each.")
        found = self._desk().judgements(task_ids, completions, wanted)
        if self._log:
            self._log.append(map(vars, found))
        return found

    def close(self) -> None:
        """Ends the sandboxes. A later call starts new ones."""
        with self._lock:
            _close(self._started)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _opener(name: str, settings: Settings, seed: int) -> Callable[[], Desk]:
    """It can be pickled, and holds none of a stored benchmark's problems."""
    from classmill.adapters.desk import open_for_grading
    from classmill.scoring.trials import checked_seed

    seed = checked_seed(seed)
    store, found = open_for_grading(settings, name)
    return partial(_local_desk, found, replace(settings, store=store.location), seed)


def _local_desk(benchmark: Benchmark, settings: Settings, seed: int) -> Desk:
    from classmill.adapters.desk import Desk
    from classmill.adapters.grading import Grading
    from classmill.store.store import Store

    return Desk(benchmark, Grading(Store.at(settings), settings, seed), settings)


def _close(started: dict[int, Desk | RemoteDesk]) -> None:
    """Ends this process's sandboxes, and not those of the process that it was forked from."""
    if desk := started.pop(os.getpid(), None):
        desk.close()
