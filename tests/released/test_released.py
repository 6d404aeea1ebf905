"""A store and a release that the first release of classmill wrote must stay whole and usable."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

import classmill
from classmill.environments import environment
from tests.released.commands import MAKING, SCORING, row_counts, stand_ins
from tests.support.benchmarks import write_benchmark
from tests.support.commands import query

WRITTEN = Path(__file__).with_name("d323c7a")
HASHES = "SELECT benchmark, benchmark_hash FROM benchmarks ORDER BY ALL"


@pytest.fixture(autouse=True)
def _copy():
    shutil.copytree(WRITTEN, "classmill-data")


@pytest.fixture
def model(monkeypatch, bubblewrap):
    with stand_ins(monkeypatch.setenv) as endpoint:
        yield endpoint


def test_it_opens_with_every_row(bare_cli):
    for release, then in zip(
        (None, "v1"), json.loads((WRITTEN / "rows.json").read_text()), strict=True
    ):
        assert then.items() <= row_counts(release).items()
    assert bare_cli.json("status")["damaged_files"] == []
    bare_cli("verify", "v1")
    connection = classmill.connect()
    for table in {path.suffixes[0][1:] for path in WRITTEN.glob("results/*")}:
        stored = duckdb.read_parquet(f"{WRITTEN}/results/*.{table}.parquet")
        now = connection.table(table).select(*stored.columns)
        assert sorted(map(repr, now.fetchall())) == sorted(map(repr, stored.fetchall())), table


def test_it_takes_new_rows_beside_its_own(bare_cli):
    before = query("SELECT count(*) FROM problems")[0][0]
    bare_cli("bench", "import", write_benchmark())
    assert query("SELECT kind, count(*) FROM problems GROUP BY ALL") == [("standalone", before + 1)]
    assert bare_cli.json("status")["format_version"] == 2


def test_its_benchmarks_check_clean_and_keep_their_hashes(bare_cli, bubblewrap):
    for name, stored in query(HASHES):
        bare_cli("bench", "export", name, "--out", "out.json")
        again = bare_cli.json("bench", "import", "out.json", "--name", f"{name}-again")
        assert again["benchmark_hash"] == stored
        if name != "sampled":
            assert bare_cli.json("bench", "check", name)["benchmark_hash"] == stored


@pytest.mark.slow
def test_its_benchmarks_are_made_again_from_the_replies_that_were_paid_for(cli, model):
    before = query(HASHES)
    cli("refresh", "--updated-after", "2019-06-01")  # better dates change no hash
    for command in MAKING:
        cli(*command.split())
    assert query(HASHES) == before and not model.requests
    assert query("SELECT DISTINCT benchmark FROM problems WHERE new_after IS NULL") == [("own",)]
    cli("bench", "export", "composed", "--out", "out.json")
    assert ("composed", cli.json("bench", "import", "out.json")["benchmark_hash"]) in before
    words = "eval", "own", "--samples", "answers.jsonl", "--metrics", "none", "--cutoff"
    result = cli(*words, "2024-01-01", "--json")
    assert result.json["periods"]["after"]["problems"] == 1 and "classmill refresh" in result.err


def test_its_runs_are_scored_again_under_their_ids(cli, model, monkeypatch):
    # A run belongs to the Python that made it, which is not this machine's.
    recorded = "SELECT DISTINCT python_version, packages, environment_hash FROM runs"
    ((version, packages, digest),) = query(f"{recorded} WHERE sandbox IS NOT NULL")
    real = environment.open_environment
    as_then = {"python_version": version, "packages": packages, "hash": digest}
    monkeypatch.setattr(environment, "open_environment", lambda s: replace(real(s), **as_then))
    before, found = query("SELECT run_id FROM runs ORDER BY ALL"), []
    for command in SCORING:
        summary = cli.json(*command.split())
        found.append(summary.get("eval", summary))
    assert sorted((run["run_id"],) for run in found) == before
    assert query("SELECT run_id FROM runs WHERE evaluator_version > 1 ORDER BY ALL") == before
    assert not model.requests
