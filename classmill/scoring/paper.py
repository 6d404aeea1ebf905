"""OpenClassGen's pass rates, over suites in which many tests are marked as expected failures."""

import ast
from typing import Any

import polars as pl

from classmill.harness.inside.outcomes import Execution
from classmill.problems.code import Function, tree_of
from classmill.problems.problem import Problem

_COUNTS = ("tests", "marked", "passed", "xfailed")


def paper_counts(problem: Problem, execution: Execution) -> dict[str, int]:
    """A test that did not run has failed. The paper's reports leave such answers out."""
    tree = tree_of(problem.module.test)
    is_marked = {
        node.name: any("expectedFailure" in ast.dump(one) for one in node.decorator_list)
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, Function) and node.name.startswith("test")
    }
    outcomes = {
        test_id.rpartition(".")[2]: one["outcome"]
        for run in execution.values()
        for test_id, one in run["outcomes"].items()
    }
    return {
        "paper_tests": len(is_marked),
        "paper_marked": sum(is_marked.values()),
        "paper_passed": sum(outcomes.get(n) == "passed" for n in is_marked if not is_marked[n]),
        "paper_xfailed": list(outcomes.values()).count("expected_failure"),
    }


def _rates(rows: pl.DataFrame, prefix: str) -> dict[str, float | None]:
    tests, marked, passed, xfailed = (pl.col(f"{prefix}paper_{name}") for name in _COUNTS)
    rates = rows.select(
        passed_of_decided_pooled=passed.sum() / (tests - xfailed).sum(),
        passed_of_all_pooled=passed.sum() / tests.sum(),
        passed_of_all_by_class=(passed / tests).fill_nan(None).mean(),
        passed_of_unmarked_by_class=(passed / (tests - marked)).fill_nan(None).mean(),
    )
    return rates.fill_nan(None).row(0, named=True)


def paper_rates(problems: pl.DataFrame, samples: pl.DataFrame) -> dict[str, Any] | None:
    rows = samples.join(problems, on="task_id", maintain_order="left").drop_nulls("paper_tests")
    if rows.is_empty():
        return None
    answers, skeleton = _rates(rows, ""), _rates(rows, "skeleton_")
    return {name: {"value": answers[name], "skeleton": skeleton[name]} for name in answers}
