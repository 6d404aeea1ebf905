"""The paired difference between two runs."""

from typing import Any

import numpy as np
import polars as pl

from classmill.core.errors import ClassmillError
from classmill.scoring.statistics import (
    LEVELS,
    by_problem,
    estimate,
    mean_estimate,
    resampled_sums,
    unit_counts,
)
from classmill.store.result_schema import SIMILARITIES, SIMILARITY
from classmill.store.results import find_run, read_result
from classmill.store.store import Store

MUST_MATCH = {
    "benchmark_hash": "benchmarks",
    "protocol": "protocols",
    "environment_hash": "environments",
    "timeout": "time limits",
    "memory_mib": "memory limits",
    "seed": "seeds",
}
_SHOWN = ("run_id", "label", "benchmark", "model", "strategy", "protocol", "problems_scored")


def compare_runs(store: Store, first: str, second: str) -> dict[str, Any]:
    """Over the problems that both scored. A difference is the second's pass@1 less the first's."""
    ids = [find_run(store, given) for given in (first, second)]
    both = [read_result(store, store.manifest()["runs"][one]) for one in ids]
    a, b = (tables["runs"].row(0, named=True) for tables in both)
    shared = set.intersection(*(set(tables["sample_results"]["task_id"]) for tables in both))
    if not shared:
        raise ClassmillError(f"{ids[0]} and {ids[1]} have scored no problem in common.")
    warnings = [
        f"The {noun} differ: {a[name]} and {b[name]}."
        for name, noun in MUST_MATCH.items()
        if a[name] != b[name]
    ]
    levels = {}
    for level in () if SIMILARITY in (a["protocol"], b["protocol"]) else LEVELS:
        units = (unit_counts(t, level).filter(pl.col("task_id").is_in(shared)) for t in both)
        table = np.hstack([by_problem(u, 1).select("total", "units").to_numpy() for u in units])
        totals, sums = table.sum(axis=0), resampled_sums(table)
        before, after = totals[0] / totals[1], totals[2] / totals[3]
        resampled = sums[:, 2] / sums[:, 3] - sums[:, 0] / sums[:, 1]
        gains = table[:, 2] / table[:, 3] - table[:, 0] / table[:, 1]
        levels[level] = {
            "first": float(before),
            "second": float(after),
            "difference": estimate(after - before, resampled, len(table)),
            "better": int((gains > 1e-9).sum()),
            "worse": int((gains < -1e-9).sum()),
        }
    return {
        "first": {name: a[name] for name in _SHOWN},
        "second": {name: b[name] for name in _SHOWN},
        "problems": len(shared),
        "warnings": warnings,
        "pass_at_1": levels,
        "similarity": _similarities(*(tables["sample_results"] for tables in both)),
    }


def _similarities(first: pl.DataFrame, second: pl.DataFrame) -> dict[str, Any]:
    found = {}
    for name in (column.name for column in SIMILARITIES):
        a, b = (rows.group_by("task_id").agg(pl.col(name).mean()) for rows in (first, second))
        pairs = a.join(b, on="task_id").drop_nulls().sort("task_id")
        before, after = pairs[name], pairs[f"{name}_right"]
        if len(pairs):
            found[name] = {
                "first": before.mean(),
                "second": after.mean(),
                "difference": mean_estimate((after - before).to_list()),
                "better": (after > before).sum(),
                "worse": (after < before).sum(),
            }
    return found
