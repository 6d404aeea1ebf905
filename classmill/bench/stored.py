"""Benchmarks in a store, and the ways to name one."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from classmill.bench.files import SUFFIXES, Problem, benchmark_hash, read_benchmark
from classmill.errors import ClassmillError, UsageError
from classmill.store.results import frame_of_rows, put_result, read_result
from classmill.store.store import Store

CLASSEVAL = "classeval"
_CLASSEVAL_DATASET = "FudanSELab/ClassEval"
CLASSEVAL_REVISION = "fef204b34e221f207f47904ee660bb920d4c5d1d"


class Benchmark(NamedTuple):
    name: str
    hash: str
    problems: list[Problem]


def _of(name: str, problems: list[Problem]) -> Benchmark:
    return Benchmark(name, benchmark_hash(problems), problems)


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,79}", name, re.A):
        raise UsageError(
            f"{name!r} cannot name a benchmark. Give --name up to 80 letters, digits, dots, "
            "hyphens and underscores."
        )


def read_source(source: str, tell: Callable[[str], None]) -> list[Problem]:
    """A file, or ClassEval from the Hub."""
    if source != CLASSEVAL or Path(source).is_file():
        return read_benchmark(Path(source))
    from classmill.hub import download_dataset

    paths, _ = download_dataset(_CLASSEVAL_DATASET, CLASSEVAL_REVISION, SUFFIXES, tell)
    return read_benchmark(*paths.values())


def save_benchmark(
    store: Store, name: str, problems: list[Problem], replace: bool = False
) -> Benchmark:
    check_name(name)
    rows = [
        one._asdict() | {"benchmark": name, "other_fields": json.dumps(one.other_fields)}
        for one in problems
    ]
    benchmark, present = _of(name, problems), store.manifest().get("benchmarks", {}).get(name)
    if present and present["label"] != benchmark.hash and not replace:
        raise ClassmillError(
            f"{store.location} has another benchmark named {name}. Choose a new --name, or add "
            "--replace. Its runs stay as they are."
        )
    frames = {"problems": frame_of_rows("problems", rows)}
    put_result(store, "benchmarks", name, benchmark.hash, frames)
    return benchmark


def benchmark_names(store: Store) -> list[str]:
    return sorted(store.manifest().get("benchmarks", {}))


def load_benchmark(store: Store, name: str) -> Benchmark:
    stored = store.manifest()["benchmarks"][name]
    rows = read_result(store, stored)["problems"].drop("benchmark").to_dicts()
    problems = [Problem(**row | {"other_fields": json.loads(row["other_fields"])}) for row in rows]
    return Benchmark(name, stored["label"], problems)


def find_benchmark(store: Store, given: str, tell: Callable[[str], None]) -> Benchmark:
    """A name in the store, else a file. ClassEval is imported the first time that it is named."""
    if given in (names := benchmark_names(store)):
        return load_benchmark(store, given)
    if Path(given).is_file():
        return _of(Path(given).name, read_benchmark(Path(given)))
    if given == CLASSEVAL:
        return save_benchmark(store, given, read_source(given, tell))
    raise UsageError(
        f"{given} is not a file, nor a benchmark of {store.location}. "
        f"Its benchmarks: {', '.join(names) or 'none'}. Add one with `classmill bench import`."
    )
