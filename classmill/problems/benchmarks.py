"""Benchmarks in a store, and the ways to name one."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from classmill.core.dates import now
from classmill.core.errors import ClassmillError, DamagedFileError, UsageError
from classmill.core.settings import Settings
from classmill.problems.dates import hashed_record, with_hash_of
from classmill.problems.formats.files import SUFFIXES, read_benchmark
from classmill.problems.formats.table import problem_in, row_of
from classmill.problems.problem import Problem
from classmill.store.frames import from_parquet
from classmill.store.manifest import Result
from classmill.store.results import Row, frame_of_rows, put_result, read_result
from classmill.store.store import Store

IMPORTED = "imported"
CLASSEVAL = "classeval"
_CLASSEVAL_DATASET = "FudanSELab/ClassEval"
CLASSEVAL_REVISION = "fef204b34e221f207f47904ee660bb920d4c5d1d"
# Steps of `rejected_problems` that are no verdict: the same command tries those again.
UNANSWERED, UNFINISHED = "model_unanswered", "unfinished"


class Benchmark(NamedTuple):
    name: str
    hash: str
    problems: list[Problem]

    def problem(self, task_id: str) -> Problem:
        if (found := next((one for one in self.problems if one.task_id == task_id), None)) is None:
            ids = ", ".join(one.task_id for one in self.problems[:3])
            raise UsageError(f"{self.name} has no problem {task_id!r:.200}. It has such as {ids}.")
        return found

    def description(self) -> Row:
        return {"benchmark": self.name, "benchmark_hash": self.hash, "problems": len(self.problems)}


class Derivation(NamedTuple):
    """How a benchmark came about."""

    origin: str
    settings: Row
    steps: list[Row]  # of `benchmark_steps`
    rejected: list[Row]  # of `rejected_problems`


def benchmark_hash(problems: Iterable[Problem]) -> str:
    """Dates, and the order of problems and of fields, are no part of it."""
    records = sorted(json.dumps(hashed_record(problem), sort_keys=True) for problem in problems)
    return hashlib.sha256("\n".join(records).encode()).hexdigest()[:16]


def _of(name: str, problems: list[Problem]) -> Benchmark:
    return Benchmark(name, benchmark_hash(problems), problems)


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,79}", name, re.A):
        raise UsageError(
            f"{name!r} cannot name a benchmark. Use up to 80 letters, digits, dots, "
            "hyphens and underscores."
        )


def read_source(source: str, tell: Callable[[str], None]) -> list[Problem]:
    """A file, or ClassEval from the Hub."""
    if source != CLASSEVAL or Path(source).is_file():
        return read_benchmark(Path(source))
    from classmill.sources.hub import download_dataset

    paths, _ = download_dataset(_CLASSEVAL_DATASET, CLASSEVAL_REVISION, SUFFIXES, tell)
    return read_benchmark(*paths.values())


def save_benchmark(
    store: Store,
    name: str,
    problems: list[Problem],
    replace: bool = False,
    derivation: Derivation | None = None,
) -> Benchmark:
    check_name(name)
    if (present := store.manifest().get("benchmarks", {}).get(name)) and derivation:
        with suppress(DamagedFileError):
            stored = {one.task_id: one for one in load_benchmark(store, name).problems}
            problems = [with_hash_of(stored.get(one.task_id), one) for one in problems]
    benchmark = _of(name, problems)
    if present and present["label"] != benchmark.hash and not replace:
        if derivation is None:
            raise ClassmillError(
                f"{store.location} has another benchmark named {name}. Choose a new --name, or "
                "add --replace. Its runs stay as they are."
            )
        _require_all_kept(store, benchmark, present)
    derivation = derivation or Derivation(IMPORTED, {}, [], [])
    about = benchmark.description() | {"origin": derivation.origin}
    tables = {
        "benchmarks": [about | {"settings": _as_json(derivation.settings), "created_at": now()}],
        "problems": list(map(row_of, problems)),
        "benchmark_steps": [{"position": n, **step} for n, step in enumerate(derivation.steps)],
        "rejected_problems": derivation.rejected,
    }
    frames = {
        table: frame_of_rows(table, [row | {"benchmark": name} for row in rows])
        for table, rows in tables.items()
    }
    put_result(store, "benchmarks", name, benchmark.hash, frames)
    return benchmark


def stored_derivation(store: Store, name: str) -> Derivation:
    tables = read_result(store, store.manifest()["benchmarks"][name])
    about = tables["benchmarks"].row(0, named=True)
    steps, rejected = (tables[one].to_dicts() for one in ("benchmark_steps", "rejected_problems"))
    return Derivation(about["origin"], json.loads(about["settings"]), steps, rejected)


def _require_all_kept(store: Store, new: Benchmark, present: Result) -> None:
    """Making it again may add problems. A lower count or a changed corpus would lose some."""
    with suppress(DamagedFileError):
        rejected = from_parquet(store.get(present["files"]["rejected_problems"]))
        if {UNANSWERED, UNFINISHED} & set(rejected["step"]):
            return  # what ends them may take the place of a later problem
        kept = {benchmark_hash([one]) for one in new.problems}
        old = load_benchmark(store, new.name).problems
        if lost := [one.task_id for one in old if benchmark_hash([one]) not in kept]:
            raise ClassmillError(
                f"{new.name} stays as it is, as it would lose or change {len(lost):,} of its "
                f"problems, such as {lost[0]}. Choose a new name, or add --replace. "
                "Its runs stay as they are."
            )


def _as_json(settings: Row) -> str:
    return json.dumps(settings, sort_keys=True, default=str)


def _description(store: Store, name: str) -> Row | None:
    if (stored := store.manifest().get("benchmarks", {}).get(name)) is None:
        return None
    return from_parquet(store.get(stored["files"]["benchmarks"])).row(0, named=True)


def require_own_name(store: Store, name: str, origin: str, settings: Row) -> None:
    """The command that made a benchmark may make it again, and go on to a higher count."""
    check_name(name)
    with suppress(DamagedFileError):
        found = _description(store, name)
        if found and (found["origin"], found["settings"]) != (origin, _as_json(settings)):
            raise ClassmillError(
                f"{store.location} has a benchmark {name} that was made in another way. "
                "Choose a new name, or add --replace. Its runs stay as they are."
            )


def imported_names(store: Store) -> list[str]:
    """Not those that were made from the store's own classes."""
    descriptions = ((name, _description(store, name)) for name in benchmark_names(store))
    return [name for name, found in descriptions if found and found["origin"] == IMPORTED]


def benchmark_names(store: Store) -> list[str]:
    return sorted(store.manifest().get("benchmarks", {}))


def load_benchmark(store: Store, name: str) -> Benchmark:
    stored = store.manifest()["benchmarks"][name]
    rows = read_result(store, stored)["problems"].to_dicts()
    return Benchmark(name, stored["label"], list(map(problem_in, rows)))


def open_benchmark(
    settings: Settings,
    given: str,
    tell: Callable[[str], None] = lambda _: None,
    may_write: bool = True,
) -> tuple[Store, Benchmark]:
    """A name in the store, else a file. ClassEval is imported the first time that it is named."""
    store = Store.open(settings, create=True) if may_write else Store.at(settings)
    if given in (names := benchmark_names(store) if may_write or store.backend.exists() else []):
        if not (found := load_benchmark(store, given)).problems:
            raise UsageError(f"{given} has no problem. The table rejected_problems says why.")
        return store, found
    if Path(given).is_file():
        return store, _of(Path(given).name, read_benchmark(Path(given)))
    if given == CLASSEVAL:
        problems = read_source(given, tell)
        return store, save_benchmark(store, given, problems) if may_write else _of(given, problems)
    raise UsageError(
        f"{given} is not a file, nor a benchmark of {store.location}. "
        f"Its benchmarks: {', '.join(names) or 'none'}. Add one with `classmill bench import`."
    )
