"""Score answers to a benchmark, and store the run."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from classmill.bench.stored import Benchmark
from classmill.dates import now
from classmill.errors import SetupError, UsageError
from classmill.sandbox.choosing import Environment, open_environment
from classmill.scoring.journal import Journal, digest
from classmill.scoring.protocols import PROTOCOLS
from classmill.scoring.rows import RunRows
from classmill.scoring.running import Runner, Trial, steps_of
from classmill.scoring.summary import Tables, summarise
from classmill.settings import Settings
from classmill.similarity.scorer import Scorer
from classmill.store.results import Row, frame_of_rows, put_result, read_result
from classmill.store.store import Store
from classmill.version import __version__

# Raise it with any change that can change a stored result, so that old runs are not taken as done.
EVALUATOR_VERSION = 1
MOST_SEED = 2**31 - 1

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Request:
    benchmark: Benchmark
    answers: dict[str, list[str]]
    protocol: str
    model: str | None
    strategy: str | None
    cutoff: datetime | None
    seed: int
    metrics: list[str]
    is_incoder: bool  # the published harnesses read that model's replies in a way of their own


def require_tests(benchmark: Benchmark) -> None:
    for problem in benchmark.problems:
        if not (problem.test.strip() and problem.test_classes):
            raise UsageError(f"{benchmark.name}: {problem.task_id} has no test or no test_classes.")


def evaluate(store: Store, settings: Settings, request: Request, show: Progress) -> dict[str, Any]:
    """The same request again finds its run, or goes on with it."""
    require_tests(request.benchmark)
    environment = open_environment(settings)
    run = _description(request, settings, environment)
    inputs = [sorted(request.answers.items()), request.metrics, request.is_incoder]
    run_id = run["run_id"] = digest([EVALUATOR_VERSION, run, environment.limits, inputs])[:12]
    stored = store.manifest().get("runs", {}).get(run_id)
    if stored and not store.backend.damaged(list(stored["files"].values())):
        return summarise(read_result(store, stored)) | {"executed": 0}

    rows = RunRows(run_id, Scorer(request.metrics, settings.codebert_model))
    trials = []
    for problem in request.benchmark.problems:
        if replies := request.answers.get(problem.task_id):
            judged = PROTOCOLS[request.protocol](problem, run["timeout"], request.is_incoder)
            trials.append(Trial(judged, request.seed, [judged.stub, *map(judged.code_of, replies)]))
        else:
            rows.add_problem(problem, "no_answer")
    journal, total = Journal(store, run_id), steps_of(trials)
    runner = Runner(environment, settings.worker_count, journal)
    for tried in runner.run(trials):
        if tried is not None:
            rows.add(tried)
        show(runner.finished, total)
    try:
        tables = _tables(rows, run, request.benchmark)
    except SetupError:
        journal.clear()
        raise
    label = " ".join(filter(None, (request.model, request.strategy)))
    put_result(store, "runs", run_id, label, tables)
    journal.clear()
    return summarise(tables) | {"executed": runner.executed}


def _description(request: Request, settings: Settings, environment: Environment) -> Row:
    return {
        "benchmark": request.benchmark.name,
        "benchmark_hash": request.benchmark.hash,
        "model": request.model,
        "strategy": request.strategy,
        "cutoff": request.cutoff,
        "protocol": request.protocol,
        "sandbox": environment.sandbox.name,
        "python_version": environment.python_version,
        "packages": environment.packages,
        "environment_hash": environment.hash,
        "seed": request.seed,
        "timeout": settings.answer_timeout,
        "memory_mib": environment.limits.memory_mib,
        "codebert_model": settings.codebert_model if "codebert_f3" in request.metrics else None,
        "classmill_version": __version__,
    }


def _tables(rows: RunRows, run: Row, benchmark: Benchmark) -> Tables:
    positions = {problem.task_id: n for n, problem in enumerate(benchmark.problems)}
    tables = {
        name: frame_of_rows(name, sorted(own, key=lambda row: positions[row["task_id"]]))
        for name, own in rows.tables.items()
    }
    if (samples := tables["sample_results"]).is_empty():
        first = tables["run_problems"].drop_nulls("fault").row(0, named=True)
        raise SetupError(
            f"No problem could be scored. {first['task_id']}: {first['fault']}. If a package is "
            "missing, run `classmill bench env`. `classmill bench check` shows every fault."
        )
    shares = samples.group_by("task_id", maintain_order=True).agg(pl.col("passed").mean())
    counts = {"problems": len(positions), "problems_scored": len(shares), "samples": len(samples)}
    run = run | counts | {"created_at": now(), "pass_at_1": shares["passed"].mean()}
    return tables | {"runs": frame_of_rows("runs", [run])}
