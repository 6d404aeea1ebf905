"""Counting the distinct calls that tests make."""

from classmill.harness.base import Reach
from classmill.proving.cases import count_cases


def reach(calls, marks):
    return Reach(True, frozenset(marks), cases=frozenset(calls))


def test_calls_that_look_alike_differ_if_they_take_different_ways():
    reaches = {
        "found": reach([7], [1, 2]),
        "found again": reach([7], [1, 2]),
        "missing": reach([7], [1, 3]),
        "both, and another": reach([7, 8], [1, 2, 3, 4]),
        "no case": reach([], [1, 5]),
    }
    assert count_cases(reaches) == 3
    assert count_cases(reaches, shown=["found"]) == 2
    assert count_cases(reaches, shown=["found", "missing"]) == 1
