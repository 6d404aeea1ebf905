"""pass@k, at each level."""

from collections.abc import Iterable
from math import comb

import polars as pl

from classmill.scoring.intervals import Estimate, share

KS = (1, 3, 5, 10, 100)
_IS_GOOD = {
    "class_success": pl.col("passed"),
    "class_partial_success": pl.col("partly_passed"),
    "method_success": pl.col("verdict") == "success",
    "method_partial_success": pl.col("verdict").is_in(["success", "partial_success"]),
}
LEVELS = tuple(_IS_GOOD)
_GOOD_METHODS = {
    "method_success": "methods_passed",
    "method_partial_success": "methods_partly_passed",
}


def pass_at_k(samples: int, good: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, include a good one."""
    return 1 - comb(max(samples - good, 0), k) / comb(samples, k)


def known_levels(tables: dict[str, pl.DataFrame]) -> list[str]:
    """A project's tests come in files, which say nothing of methods unless their reach is known."""
    in_files = tables["verdicts"].filter(pl.col("test_class").str.ends_with(".py"))
    unknown = tables["run_problems"].filter(pl.col("methods").is_null())
    if in_files.join(unknown, on="task_id", how="semi").is_empty():
        return list(LEVELS)
    return [level for level in LEVELS if level not in _GOOD_METHODS]


def unit_counts(tables: dict[str, pl.DataFrame], level: str) -> pl.DataFrame:
    """`samples` and `good` for each unit: a problem, a test class, or a method in a project."""
    samples, keys, is_good = tables["sample_results"], ["task_id"], _IS_GOOD[level].alias("good")
    if level in _GOOD_METHODS:
        methods = tables["run_problems"].select("task_id", test_class="methods").drop_nulls()
        of_projects = samples.join(methods, on="task_id").explode("test_class")
        others = tables["verdicts"].join(methods, on="task_id", how="anti")
        keys = ["task_id", "test_class"]
        is_listed = pl.col(_GOOD_METHODS[level]).list.contains(pl.col("test_class"))
        rows = pl.concat([others.select(*keys, is_good), of_projects.select(*keys, good=is_listed)])
    else:
        rows = samples.select(*keys, is_good)
    return rows.group_by(keys).agg(samples=pl.len(), good=pl.col("good").sum()).sort(keys)


def by_problem(units: pl.DataFrame, k: int) -> pl.DataFrame:
    """The `total` of pass@k over each problem's `units`."""
    chances = [pass_at_k(n, good, k) for n, good in units.select("samples", "good").rows()]
    grouped = units.with_columns(chance=pl.Series(chances)).group_by("task_id", maintain_order=True)
    return grouped.agg(total=pl.col("chance").sum(), units=pl.len())


def repositories_of(tables: dict[str, pl.DataFrame], task_ids: Iterable[str]) -> list[str | None]:
    known = dict(tables["run_problems"].select("task_id", "repository_name").rows())
    return [known[task_id] for task_id in task_ids]


def pass_rates(tables: dict[str, pl.DataFrame]) -> dict[str, dict[str, Estimate]]:
    """By level and k, for each k that every problem has enough samples for."""
    rates: dict[str, dict[str, Estimate]] = {level: {} for level in known_levels(tables)}
    for level in rates:
        units = unit_counts(tables, level)
        for k in (k for k in KS if k <= min(units["samples"])):
            rows = by_problem(units, k)
            groups = repositories_of(tables, rows["task_id"])
            rates[level][str(k)] = share(rows["total"], groups, rows["units"])
    return rates
