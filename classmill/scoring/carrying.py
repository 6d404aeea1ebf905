"""Carry results over from a run of an earlier edition, whose problems are the same for ever."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Self

import polars as pl

from classmill.core.errors import DamagedFileError
from classmill.problems.benchmarks import benchmark_names, stored_name
from classmill.scoring.rows import files_text
from classmill.scoring.samples import MARKS, Sample
from classmill.scoring.trials import Trial
from classmill.store.frames import from_parquet
from classmill.store.result_schema import RUN_TABLES, SIMILARITIES
from classmill.store.results import Row, read_result
from classmill.store.store import Store

_SAME = (
    *("model", "protocol", "sandbox", "seed", "timeout", "memory_mib"),
    *("codebert_model", "evaluator_version", "classmill_version"),
)


class EarlierRun:
    def __init__(self, tables: dict[str, pl.DataFrame]) -> None:
        self._run = tables["runs"].row(0, named=True)
        self._rows = {
            name: tables[name].rows_by_key("task_id", named=True, include_key=True)
            for name in RUN_TABLES.keys() - {"runs"}
        }

    @classmethod
    def find(cls, store: Store, run: Row, metrics: Collection[str]) -> Self | None:
        """The latest that was scored as `run` will be, since its benchmark was last made anew."""
        manifest, name = store.manifest(), stored_name(run["benchmark"])
        if name not in benchmark_names(store):
            return None
        about = from_parquet(store.get(manifest["benchmarks"][name]["files"]["benchmarks"]))
        runs = sorted(manifest.get("runs", {}).values(), key=lambda one: one["created_at"])
        for stored in reversed(runs):
            model, _, benchmark = stored["label"].rpartition(" on ")
            if stored_name(benchmark) != name or not model.startswith(run["model"] or ""):
                continue
            with suppress(DamagedFileError):
                tables = read_result(store, stored)
                earlier, samples = tables["runs"].row(0, named=True), tables["sample_results"]
                measured = {one.name for one in SIMILARITIES if samples[one.name].count()}
                is_alike = all(earlier[key] == run.get(key) for key in _SAME)
                is_of_it = earlier["created_at"] >= about["created_at"][0]
                if is_alike and is_of_it and measured == set(metrics):
                    return cls(tables)
        return None

    def rows_for(self, trial: Trial, samples: Sequence[Sample]) -> dict[str, list[Row]] | None:
        """Its rows by table, if it scored the same answers in the same environment."""
        problem, harness = trial.protocol.problem, trial.harness
        rows = {name: own.get(problem.task_id, []) for name, own in self._rows.items()}
        then = [
            [row[key] for key in ("code", "files", "sample", *MARKS)]
            for row in rows["sample_results"]
        ]
        answers = map(trial.sheet.answer, trial.answers[1:] if then else ())
        now = [
            [answer.code, files_text(answer.files), one.sample, *one[2:]]
            for answer, one in zip(answers, samples, strict=False)
        ]
        if problem.home.environment_id:  # its packages are locked
            is_same = harness.environment.python_version in self._run["python_version"].split(", ")
        else:
            is_same = harness.environment.hash == self._run["environment_hash"]
        return rows if is_same and then and then == now else None
