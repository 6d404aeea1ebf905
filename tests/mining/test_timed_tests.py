"""Tests that demand speed are no fair tests."""

import pytest

from classmill.mining.quoting import Quote


@pytest.mark.parametrize(
    ("body", "demands_speed"),
    [
        ("took = time.perf_counter() - began\nassert took < 0.5", True),
        ("assert loop.time() - began <= 1", True),
        ("end = time.time()\nassert 0.1 < (end - start) < 0.2", True),
        ("ms = 1000 * (monotonic() - began)\nself.assertLess(ms, 5)", True),
        ("took = time.time() - began\nassert took >= 0.1", False),
        ("took = time.time() - began\nassert len(found) < 3", False),
        ("before = time.time()\nassert before <= made().stamp", False),
        ("assert span.end - start < 5", False),
    ],
)
def test_only_an_upper_bound_on_elapsed_time_counts(body, demands_speed):
    assert Quote((), "", body, "").demands_speed is demands_speed
