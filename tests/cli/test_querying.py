import csv
import io
import json
import os
import pty
import subprocess

import polars as pl
import pytest

from tests.support.commands import run_process
from tests.support.machine import CLASSMILL, ROOT
from tests.support.repositories import one_class
from tests.support.stores import fill_store

DECORATED = '@decorator\nclass Odd:\n    "é, \\"quoted\\" \x1b[31m"'
ODD = "SELECT name, human_written_code, -1 AS number FROM classes WHERE name = 'Odd'"


@pytest.fixture(autouse=True)
def _store(tmp_path):
    files = {"m.py": one_class("A") + "class B: pass\n" + DECORATED, "test_m.py": one_class("T")}
    fill_store(tmp_path, {"one": files, "two": {"m.py": one_class("A")}})


def test_every_format_keeps_text_as_it_is(cli):
    row = {"name": "Odd", "human_written_code": DECORATED, "number": -1}
    assert json.loads(cli("sql", ODD, "--format", "jsonl").out) == row
    text = cli("sql", ODD, "--format", "csv").out
    assert list(csv.DictReader(io.StringIO(text))) == [{**row, "number": "-1"}]
    cli("sql", ODD, "--out", "odd.parquet")
    assert pl.read_parquet("odd.parquet").to_dicts() == [row]


def test_a_table_holds_no_escape_sequence(cli):
    out = cli("sql", ODD).out
    assert "Odd" in out and "\x1b" not in out


def test_a_spreadsheet_gets_no_formula(cli):
    [row] = csv.DictReader(io.StringIO(cli("sql", ODD, "--spreadsheet").out))
    assert (row["human_written_code"], row["number"]) == ("'" + DECORATED, "-1")


def test_wrong_sql_gives_duckdbs_message_and_leaves_the_output_file(cli, tmp_path):
    (tmp_path / "kept.csv").write_text("before")
    assert "Binder Error" in cli("sql", "SELECT nothing FROM classes", status=1).err
    cli("sql", "SELECT name::INT FROM classes", "--out", "kept.csv", status=1)
    assert (tmp_path / "kept.csv").read_text() == "before"


def test_a_script_on_standard_input():
    script = "CREATE TABLE t AS FROM classes;\nSELECT count(*) AS n FROM t;"
    assert run_process("sql", "--format", "csv", input=script).out == "n\n4\n"


def test_the_prompt_goes_on_after_a_mistake():
    ours, theirs = pty.openpty()
    os.write(ours, b"SELECT nothing;\nSELECT count(*) * 111\nFROM classes;\nexit\n")
    done = subprocess.run([*CLASSMILL, "sql"], stdin=theirs, capture_output=True, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, b"444" in done.stdout, b"Binder Error" in done.stderr) == (
        0,
        True,
        True,
    )


def test_the_example_queries(cli):
    def rows(name):
        out = cli("sql", "--file", ROOT / "sql/examples" / name, "--format", "jsonl").out
        return [json.loads(line) for line in out.splitlines()]

    results = {path.stem: rows(path.name) for path in (ROOT / "sql/examples").glob("*.sql")}
    shares = [(row["doc_tier"], row["classes"], row["percent"]) for row in results["tier_shares"]]
    assert shares == [("full", 1, 25), ("partial", 2, 50), ("none", 1, 25)]
    assert len(results["metric_distributions"]) == 27
    assert [row["classes"] for row in results["classes_per_repository"]] == [3, 1]
    assert results["self_contained_classes"] is not None


def test_status(cli):
    status = cli.json("status")
    assert (status["repositories"], status["classes"], status["excluded"]) == (2, 4, {"test": 1})
    assert "4 from 3 files" in cli("status").out


def test_show_finds_one_class_or_lists_the_candidates(cli):
    assert "2 classes match" in cli("show", "A", status=1).err
    assert "no class" in cli("show", "x' OR '1'='1", status=1).err
    row = cli.json("show", "m.A", "--repository", "local:code/two")
    out = cli("show", row["class_id"][:8]).out
    assert "local:code/two, m.py:1" in out and "SumCyclomatic" in out
    assert row["class_skeleton"] in out and row["human_written_code"] in out


def test_remove_takes_all_or_none(cli, tmp_path):
    assert "no repository typo" in cli("remove", "local:code/one", "typo", status=2).err
    assert cli.json("status")["repositories"] == 2
    removed = cli.json("remove", tmp_path / "code/one")
    assert (removed["removed"], removed["classes_removed"]) == (["local:code/one"], 4)
    assert cli.json("gc")["deleted_files"] > 0
    assert cli.json("status")["classes"] == 1
