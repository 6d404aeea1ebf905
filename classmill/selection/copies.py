"""Tell which classes are copies of others, by the rules that a release uses."""

from collections.abc import Iterable, Iterator
from typing import Any

import duckdb
import polars as pl

from classmill.problems.measures import class_row
from classmill.problems.problem import Problem
from classmill.screening.copies import Copies, Lookup
from classmill.screening.tokens import with_tokens

_COLUMNS = ("class_id", "name", "fingerprint", "human_written_code")
_BATCH_ROWS = 20_000


def tokenised(rows: Iterable[dict[str, Any]] | pl.DataFrame) -> pl.DataFrame:
    if not isinstance(rows, pl.DataFrame):
        values = [[row.get(name) for name in _COLUMNS] for row in rows]
        rows = pl.DataFrame(values, dict.fromkeys(_COLUMNS, pl.String), orient="row")
    # The paper's corpus has no fingerprints, so only its equal texts count as the same code.
    known = pl.coalesce(pl.col("^fingerprint$"), "human_written_code")
    rows = rows.with_columns(fingerprint=known).drop_nulls(_COLUMNS)
    return with_tokens(rows).select("class_id", pl.col("fingerprint").hash(), "tokens", "copy_key")


def tokenised_rows(classes: duckdb.DuckDBPyRelation) -> Iterator[pl.DataFrame]:
    """The classes, tokenised a few at a time, as the texts of a whole corpus are large."""
    columns = [name for name in _COLUMNS if name in classes.columns]
    for batch in classes.select(*columns).to_arrow_reader(_BATCH_ROWS):
        yield tokenised(pl.DataFrame(batch))


def reference_rows(problems: Iterable[Problem]) -> list[dict[str, Any]]:
    rows = (class_row(problem.solution_code, problem.class_name) for problem in problems)
    return [row for row in rows if row]


def relatives(candidates: pl.DataFrame, others: Iterable[pl.DataFrame]) -> set[str]:
    """The candidates that are copies of one of the others, even under a new name."""
    rows = pl.concat([candidates, *others])
    if len(rows) == len(candidates) or candidates.is_empty():
        return set()
    group = Lookup(Copies(rows), range(len(candidates), len(rows)))
    return {one for n, one in enumerate(candidates["class_id"]) if any(group.relatives_of(n))}


def repeats(candidates: pl.DataFrame) -> set[str]:
    """The ids of the candidates that are copies of an earlier one."""
    if candidates.is_empty():
        return set()
    group, found = Lookup(Copies(candidates)), set()
    for row, class_id in enumerate(candidates["class_id"]):
        if any(group.relatives_of(row)):
            found.add(class_id)
        else:
            group.add(row)
    return found
