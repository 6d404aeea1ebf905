"""A benchmark as a file of records: JSON, JSON Lines or Parquet."""

import json
from collections.abc import Sequence
from pathlib import Path

from classmill.core.errors import UsageError
from classmill.core.jsonfiles import Record, read_records
from classmill.problems.formats.seals import problem_in_file
from classmill.problems.problem import Problem
from classmill.store.files import replacing

SUFFIXES = (".parquet", ".jsonl", ".json")


def read_benchmark(*paths: Path) -> list[Problem]:
    problems: dict[str, Problem] = {}
    for path in paths:
        is_parquet = path.suffix.lower() == ".parquet"
        for place, record in _read_parquet(path) if is_parquet else read_records(path, "problem"):
            problem = problem_in_file(record, place)
            if problems.setdefault(problem.task_id, problem) is not problem:
                raise UsageError(f"{place}: an earlier problem has the id {problem.task_id} too.")
    if not problems:
        raise UsageError(f"{paths[0]} is empty: it holds no problem.")
    return list(problems.values())


def _read_parquet(path: Path) -> list[tuple[str, Record]]:
    import polars as pl

    try:
        records = json.loads(pl.read_parquet(path.read_bytes()).write_json())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
    return [(f"{path}, problem {number}", one) for number, one in enumerate(records, 1)]


def write_benchmark(records: Sequence[Record], path: Path) -> None:
    is_lines = path.suffix.lower() == ".jsonl"
    text = "\n".join(map(json.dumps, records)) if is_lines else json.dumps(records, indent=4)
    with replacing(path) as file:
        file.write(text.encode() + b"\n")
