"""Check what the user gave `eval`, before anything runs."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from classmill.bench.stored import find_benchmark
from classmill.dates import parse_date
from classmill.errors import UsageError
from classmill.jsonfiles import read_records
from classmill.scoring.answers import answers_of
from classmill.scoring.evaluation import MOST_SEED, Request
from classmill.scoring.protocols import PROTOCOLS
from classmill.similarity.scorer import choose_metrics
from classmill.store.store import Store


def make_request(
    store: Store,
    benchmark: str,
    samples: Path | Iterable[Mapping[str, Any]],
    tell: Callable[[str], None],
    *,
    protocol: str,
    model: str | None,
    strategy: str | None,
    cutoff: str | date | None,
    seed: int,
    metrics: str | Iterable[str] | None,
) -> Request:
    if protocol not in PROTOCOLS:
        raise UsageError(f"--protocol: {protocol!r} is not one of {', '.join(PROTOCOLS)}.")
    if not 0 <= seed <= MOST_SEED:
        raise UsageError(f"--seed: give a number from 0 to {MOST_SEED}.")
    chosen, ends = (
        choose_metrics(metrics),
        None if cutoff is None else parse_date(cutoff, "--cutoff"),
    )
    if isinstance(samples, Path):
        records, path, model = read_records(samples, "entry"), str(samples), model or samples.stem
    else:
        records, path = [(f"Sample {n}", dict(one)) for n, one in enumerate(samples, 1)], ""
    found = find_benchmark(store, benchmark, tell)
    named = {"classeval": path, "classeval-pro": model or ""}.get(protocol, "")
    return Request(
        benchmark=found,
        answers=answers_of(records, {one.task_id for one in found.problems}, found.name),
        protocol=protocol,
        model=model,
        strategy=strategy,
        cutoff=ends,
        seed=seed,
        metrics=chosen,
        is_incoder="incoder" in named,
    )
