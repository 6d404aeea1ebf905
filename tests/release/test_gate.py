import json
from pathlib import Path

import polars as pl
import pytest

from classmill.extract.pool import ParserPool
from classmill.release.gate_data import load_tables
from classmill.release.gate_rules import comparable_release, profile_of, run_gate
from classmill.store.releases import release_names
from tests.support.releases import cut, large_class, licensed_store
from tests.support.stores import open_store

# The kind of check, its claim, and the column and value that break it.
DAMAGE = [
    ("key", "class_id is unique", "class_id", pl.col("class_id").last()),
    ("null", "class_name is never null", "class_name", None),
    ("null", "CountLine is never null", "CountLine", None),
    ("range", "MaxNesting is at least 0", "MaxNesting", -1),
    ("range", "the length of human_written_code is at least 1", "human_written_code", pl.lit("")),
    ("range", "dependency_level is a known value", "dependency_level", pl.lit("some")),
    ("relation", "MaxCyclomatic <= SumCyclomatic", "MaxCyclomatic", 99),
    ("relation", "the ratio is that of its counts", "CommentToCodeRatio", 7.0),
    ("skeleton", "the skeleton compiles", "class_skeleton", pl.lit("class A:\n    return")),
    ("tier", "the tier agrees with its counts", "total_doc_str", pl.col("total_doc_str") == 0),
    ("split", "a row is in its split's file", "split", pl.lit("test")),
    ("license", "the licence is allowed", "license", pl.lit("GPL-3.0-only")),
]


@pytest.fixture(scope="module")
def pool():
    pool = ParserPool(1)
    yield pool
    pool.close()


def loaded(folder, pool):
    release = json.loads((folder / "manifest.json").read_text())
    return load_tables(folder, release, pool, lambda _: None), release


def failures_of(folder, pool):
    failures = run_gate(*loaded(folder, pool), None).failures
    return {(one.kind, one.check.partition(":")[0]): one for one in failures}


def test_each_damaged_value_fails_its_check_and_is_the_example(v1, pool):
    [path] = v1.glob("data/train-*")
    frame = pl.read_parquet(path)
    rows = [number % (len(frame) - 1) for number in range(len(DAMAGE))]
    for row, (*_, column, value) in zip(rows, DAMAGE, strict=True):
        damaged = pl.when(pl.int_range(pl.len()) == row).then(value).otherwise(column)
        frame = frame.with_columns(damaged.cast(frame.schema[column]).alias(column))
    frame.write_parquet(path)
    failures = failures_of(v1, pool)
    for row, (kind, claim, *_) in zip(rows, DAMAGE, strict=True):
        assert frame["class_id"][row] in [one["class_id"] for one in failures[kind, claim].examples]


def test_missing_rows_and_a_repository_in_two_splits_fail(v1, pool):
    [train], [test] = v1.glob("data/train-*"), v1.glob("data/test-*")
    name = pl.read_parquet(test)["repository_name"][0]
    pl.read_parquet(train)[1:].with_columns(repository_name=pl.lit(name)).write_parquet(train)
    assert set(failures_of(v1, pool)) == {
        ("row_count", "every kept class is written"),
        ("row_count", "every method of a kept class is written"),
        ("key", "its class is kept"),
        ("split", "a repository is in one split"),
    }


@pytest.mark.slow
def test_drift_is_measured_from_a_large_enough_release_of_the_same_choice(v1, pool):
    tables, release = loaded(v1, pool)
    profile = profile_of(tables["classes"])
    release["profile"] = profile | {"classes": 1000}

    def drifted(**before):
        previous = release | {"profile": release["profile"] | before}
        failures = run_gate(tables, release, previous).failures
        return [one.check.partition(" stays")[0] for one in failures if one.kind == "drift"]

    changes = {"share of full": 0.6, "median CountLine": 100}
    assert drifted(**{"classes": 1400, "share of full": 0.45, "median CountLine": 60}) == []
    assert drifted(classes=1500, **changes) == ["classes", "share of full", "median CountLine"]
    assert drifted(classes=199, **changes) == []
    narrower = release | {"settings": release["settings"] | {"where": "stars > 9"}}
    assert comparable_release(release, [release, narrower]) is release
    assert comparable_release(narrower, [release]) is None


@pytest.mark.slow
def test_a_failed_gate_publishes_nothing_and_says_why(cli, prefect, tmp_path):
    many = "".join(large_class(f"Many{number}", words=8) for number in range(200))
    licensed_store(tmp_path, {"many": many, "one": large_class("One")})
    cut("v1", gate=True)
    cli("remove", "local:code/many")

    result = cli("release", "v2", "--json", status=1)
    assert "Failed: profile: classes stays near 201, as in v1" in result.err
    assert "classes=1" in result.err and "--allow-drift" in result.err
    assert (result.json["passed"], result.json["path"]) == (False, None)
    assert release_names(open_store()) == ["v1"]
    assert list(Path("classmill-data/staging").iterdir()) == []
    run = result.json["flow_run_id"]
    assert prefect.get(f"/flow_runs/{run}").json()["state_name"] == "GateFailed"
    wanted = {"artifacts": {"flow_run_id": {"any_": [run]}}}
    [artifact] = prefect.post("/artifacts/filter", json=wanted).json()
    assert "classes stays near 201" in artifact["data"]
    assert cli.json("release", "v2", "--allow-drift")["passed"]
