"""The Python interface. Each function imports what it needs, so `import classmill` stays quick."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from classmill.core.errors import ClassmillError, UsageError
from classmill.core.settings import load_settings

if TYPE_CHECKING:
    import duckdb
    import polars as pl

    from classmill.corpus.summary import BuildSummary

PathLike = str | os.PathLike[str]


def extract_classes(source: str | bytes, path: str = "module.py") -> list[dict[str, Any]]:
    """Every class of one source text, in order, with the columns that need no repository.

    `path` gives the module's name, and says whether it is a test, vendored or generated file.
    Raises `ClassmillError` if the text is not Python.
    """
    from classmill.extract.file import extract_text
    from classmill.extract.measure import measure
    from classmill.extract.syntax.decode import decode, normalise
    from classmill.extract.worker import collector_paused

    text = decode(source) if isinstance(source, bytes) else normalise(source)
    with collector_paused():
        return measure("package", [extract_text(path, text)]).classes


def build(
    sources: PathLike | Iterable[PathLike],
    store: PathLike | None = None,
    *,
    updated_after: str | date | None = None,
    radon: bool | None = None,
    workers: int | None = None,
) -> BuildSummary:
    """Do what `classmill build` does, and return what it prints with `--json`.

    A source that fails is listed in the summary's `failures`. Raises `ClassmillError` if all fail.
    """
    from classmill.core.dates import parse_cutoff
    from classmill.sources.lists import Entry

    given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not given:
        raise UsageError("build needs at least one source.")
    settings = load_settings(store=store, radon=radon, workers=workers)
    entries = [Entry(os.fspath(source), {}) for source in given]
    from classmill.flows import run

    summary = run.build(entries, settings, parse_cutoff(updated_after))
    if summary.nothing_succeeded:
        failures = "; ".join(f"{one['source']}: {one['error']}" for one in summary.failures)
        raise ClassmillError(f"No source could be built. {failures}")
    return summary


def connect(
    store: PathLike | None = None, *, release: str | None = None
) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB connection with the store's tables as they are now, or a release's."""
    from classmill.store import query
    from classmill.store.store import Store

    return query.connect(Store.open(load_settings(store=store)), release)


def scan(
    store: PathLike | None = None, table: str = "classes", *, release: str | None = None
) -> pl.LazyFrame:
    """One of the store's tables as a lazy Polars frame."""
    connection = connect(store, release=release)
    tables = [name for (name,) in connection.sql("SHOW TABLES").fetchall()]
    if table not in tables:
        raise UsageError(f"There is no table {table!r}. The tables are {', '.join(tables)}.")
    frame: pl.LazyFrame = connection.table(table).pl(lazy=True)
    return frame


def generate(
    benchmark: PathLike,
    model: str | Callable[[list[dict[str, str]]], str],
    store: PathLike | None = None,
    *,
    model_name: str | None = None,
    base_url: str | None = None,
    reasoning_effort: str | None = None,
    extra_body: Mapping[str, Any] | None = None,
    strategy: str = "holistic",
    n: int = 1,
    temperature: float | None = None,
    out: PathLike | None = None,
    limit: int | None = None,
    docs: str = "all",
    context: str = "project",
    examples: int = 0,
    prompts: PathLike | None = None,
    max_tokens: int | None = None,
    max_total_tokens: int | None = None,
    concurrency: int | None = None,
) -> dict[str, Any]:
    """Do what `classmill generate` does. The result's `answers` are the `samples` of `evaluate`.

    `model` is a name at `base_url`, or a function from chat messages to the reply's text. A
    function is called from one thread unless `concurrency` is given, and its replies are used
    again only if it has a `model_name`.
    """
    from classmill.flows.jobs import run_job
    from classmill.generation.job import Generation, GenerationOptions
    from classmill.llm.endpoint import open_endpoint
    from classmill.llm.models import CallableModel
    from classmill.problems.benchmarks import open_benchmark

    if callable(model):
        concurrency = concurrency or 1
    settings = load_settings(
        store=store,
        base_url=base_url,
        concurrency=concurrency,
        reasoning_effort=reasoning_effort or None,
        extra_body=json.dumps(extra_body) if extra_body else None,
    )
    used = CallableModel(model, model_name) if callable(model) else open_endpoint(model, settings)
    asked = GenerationOptions(
        model=used,
        strategy=strategy,
        samples=n,
        temperature=temperature,
        max_tokens=max_tokens,
        max_total_tokens=max_total_tokens,
        limit=limit,
        docs=docs,
        context=context,
        examples=examples,
        prompts=None if prompts is None else Path(prompts),
        out=None if out is None else Path(out),
    )
    opened, found = open_benchmark(settings, os.fspath(benchmark))
    job = Generation(opened, settings, found, asked, lambda *_: None)
    job.start()
    return run_job("generate", job, job.check) | {"answers": job.answers}


def evaluate(
    benchmark: PathLike,
    samples: PathLike | Iterable[Mapping[str, Any]],
    store: PathLike | None = None,
    *,
    protocol: str = "strict",
    model: str | None = None,
    strategy: str | None = None,
    cutoff: str | date | None = None,
    written_after: str | date | None = None,
    include_edited: bool = False,
    metrics: Iterable[str] | None = None,
    seed: int = 0,
    python: PathLike | None = None,
    sandbox: str | None = None,
    image: str | None = None,
    timeout: float | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Do what `classmill eval` does, and return what it prints with `--json`.

    `samples` is a file, or dictionaries with `task_id` and a `completion`, `patch` or `files`.
    """
    from classmill.problems.benchmarks import open_benchmark
    from classmill.scoring import evaluation
    from classmill.scoring.submission import ScoringOptions, make_submission

    where = {"python": python, "sandbox": sandbox, "image": image, "workers": workers}
    settings = load_settings(store=store, answer_timeout=timeout, **where)
    scoring = ScoringOptions(protocol, cutoff, written_after, seed, metrics, include_edited)
    opened, found = open_benchmark(settings, os.fspath(benchmark))
    given = Path(samples) if isinstance(samples, str | os.PathLike) else samples
    submission = make_submission(found, given, scoring, model, strategy)
    return evaluation.evaluate(opened, settings, submission, lambda *_: None)


def score_similarity(
    pairs: Iterable[tuple[str, str]], metrics: Iterable[str] | None = None
) -> list[dict[str, float | None]]:
    """The scores of each pair of reference and candidate, as `classmill similarity` gives them."""
    from classmill.similarity.scorer import Scorer, choose_metrics

    scorer = Scorer(choose_metrics(metrics), load_settings().codebert_model)
    return [scorer.scores(reference, candidate) for reference, candidate in pairs]
