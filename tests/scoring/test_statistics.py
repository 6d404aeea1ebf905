from itertools import combinations

import numpy as np
import polars as pl
import pytest

from classmill.scoring.statistics import pass_at_k, pass_rates


def test_pass_at_k_is_the_share_of_draws_that_hold_a_good_sample():
    for samples in range(1, 8):
        for good in range(samples + 1):
            for k in range(1, samples + 1):
                draws = [min(draw) < good for draw in combinations(range(samples), k)]
                assert pass_at_k(samples, good, k) == pytest.approx(np.mean(draws))


def test_a_problems_test_classes_vary_together():
    passed = pl.Series([number < 40 for number in range(100)])
    samples = pl.DataFrame(
        {"task_id": map(str, range(100)), "passed": passed, "partly_passed": passed}
    )
    verdicts = samples.join(pl.DataFrame({"test_class": list("abcde")}), how="cross")
    verdict = pl.when("passed").then(pl.lit("success")).otherwise(pl.lit("fail"))
    unknown = pl.lit(None, pl.List(pl.String))
    rates = pass_rates(
        {
            "run_problems": samples.with_columns(repository_name=None, methods=unknown),
            "sample_results": samples.with_columns(
                methods_passed=unknown, methods_partly_passed=unknown
            ),
            "verdicts": verdicts.with_columns(verdict=verdict),
        }
    )
    margin = 1.96 * (0.4 * 0.6 / 100) ** 0.5
    expected = {"value": 0.4, "low": 0.4 - margin, "high": 0.4 + margin}
    assert rates["class_success"]["1"] == pytest.approx(expected, abs=0.011)
    assert rates["method_success"]["1"] == pytest.approx(rates["class_success"]["1"])
