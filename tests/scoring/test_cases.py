"""Right answers in awkward replies, and sound problems with awkward tests."""

import gzip
import json
from pathlib import Path

import pytest

import classmill
from tests.support.benchmarks import CASES, passes, problem, rows_of_run
from tests.support.machine import tool

pytestmark = pytest.mark.usefixtures("bubblewrap")


def failures(benchmark, *files, **options):
    lines = (line for name in files for line in (CASES / name).read_text().splitlines())
    summary = classmill.evaluate(CASES / benchmark, map(json.loads, lines), metrics=(), **options)
    assert summary["left_out"] == summary["missing"] == []
    return [row for row in rows_of_run(summary, "sample_results") if not row["passed"]]


def test_each_reply_holds_a_right_class():
    assert failures("jar.json", "replies.jsonl", "surrogate.jsonl") == []


def test_tests_and_answer_behave_as_one_module():
    assert failures("shared_module.json", "shared_module.jsonl") == []


@pytest.mark.parametrize("python", [None, "python/bin/python"])
def test_an_answer_may_start_processes(python):
    assert failures("jar.json", "pool.jsonl", python=python and tool(python)) == []


@pytest.mark.parametrize("name", ["null_completion.jsonl", "null_predict.json"])
def test_a_null_is_an_empty_answer_also_in_a_gzipped_file(bare_cli, name):
    (packed := Path(f"m{Path(name).suffix}.gz")).write_bytes(
        gzip.compress((CASES / name).read_bytes())
    )
    words = "eval", CASES / "jar.json", "--samples", packed, "--metrics", "none"
    summary = bare_cli.json(*words)
    assert [summary[key] for key in ("model", "samples", "empty", "pass_at_1")] == ["m", 2, 1, 0.5]
    assert "1 empty" in bare_cli(*words).out
    packed.write_bytes(packed.read_bytes()[:40])
    assert f"Cannot read {packed}" in bare_cli(*words, status=2).err


def test_the_tests_may_set_what_the_class_reads():
    code = "LIMIT = 10\nclass Tally:\n    def both(self):\n        return LIMIT, CONFIG\n"
    test = "import unittest\nLIMIT, CONFIG = 3, 4\nclass T(unittest.TestCase):\n"
    test += "    def test_a(self):\n        self.assertEqual(Tally().both(), (3, 4))\n"
    assert passes([code], problem(solution_code=code, test=test, test_classes=["T"])) == [True]
