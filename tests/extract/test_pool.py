from contextlib import closing

import pytest

from classmill.extract.pool import ParserPool
from tests.support.commands import column, query
from tests.support.misbehaving import parse
from tests.support.repositories import one_class
from tests.support.stores import fill_store


@pytest.mark.parametrize(
    ("text", "reason", "timeout"),
    [("crash", "crashed", 60), ("raise", "crashed", 60), ("hang", "timeout", 1.5)],
)
def test_a_fault_costs_one_file(text, reason, timeout):
    with closing(ParserPool(2)) as pool:
        before, failure, after = pool.map(parse, [("a",), (text,), ("b",)], timeout)
        assert (before, failure.reason, after) == ("A", reason, "B")
        assert pool.map(parse, [("c",)], 60) == ["C"]


def test_files_that_defeat_the_real_parsers_are_rows_of_skipped_files(tmp_path):
    files = {
        "good.py": one_class("Good"),
        "deep.py": "type X = int\nx = " + "-" * 500_000 + "1",
        "slow.py": ("class A:\n" + " def f(self): return [self.x, 1]\n" * 400_000).encode(),
    }
    fill_store(tmp_path, {"r": files}, file_timeout=1.5)
    assert column("SELECT name FROM classes") == ["Good"]
    reasons = dict(query("SELECT file_path, reason FROM skipped_files"))
    assert reasons == {"slow.py": "timeout", "deep.py": "too_deep"}
