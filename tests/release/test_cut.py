"""A release as a whole: what it holds, and that it never changes."""

import hashlib
import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import yaml

from classmill.core.errors import ClassmillError
from classmill.release import staging
from classmill.store.release_schema import DROPPED
from classmill.store.releases import release_names
from tests.support.commands import query, run_process
from tests.support.machine import ROOT
from tests.support.releases import (
    cut,
    finish,
    installed_files,
    large_class,
    licensed_store,
    manifest_of,
    rows_of,
    screened,
    small_corpus,
)
from tests.support.stores import fill_store, open_store

LOAD = """
import json, sys, datasets
rows = {}
for table in datasets.get_dataset_config_names(sys.argv[1]):
    rows[table] = datasets.load_dataset(sys.argv[1], table).num_rows
print(json.dumps({**rows, "default": datasets.load_dataset(sys.argv[1]).num_rows}))
"""
DIE_AT_THE_LAST_STEP = """
import os, pathlib, signal
from classmill.store.s3 import BucketBackend
from tests.support.releases import finish, screened
with screened("v1", seed=1, sample_size=3) as one:
    pathlib.Path.rename = BucketBackend.swap = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    finish(one)
"""


def data_files(name):
    backend, files = open_store().backend, manifest_of(name)["files"]
    return {f["path"]: backend.read(f"releases/{name}/{f['path']}") for f in files if f["table"]}


@pytest.mark.slow
def test_a_real_corpus_passes_loads_and_comes_back_from_its_export(cli, tmp_path, monkeypatch):
    packages = ("rich", "httpx", "httpx2", "jinja2", "click", "packaging", "certifi", "pathspec")
    fill_store(tmp_path, {name: installed_files(name) for name in packages})
    summary = cli.json("release", "v1", "--sample-size", 30)
    assert summary["classes"] > 400 and summary["sample"] == 30
    assert all(summary["dropped"][reason] for reason in ("license", "duplicate", "near_duplicate"))
    both = "SELECT class_id FROM classes UNION ALL SELECT class_id FROM dropped"
    assert sorted(rows_of("v1", both)) == sorted(query("SELECT class_id FROM classes"))

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    loaded = run_process("-c", LOAD, summary["path"], command=[sys.executable]).json
    assert loaded["default"] == summary["splits"] and min(summary["splits"].values()) > 0
    assert loaded["dropped"] == {"train": sum(summary["dropped"].values())}

    metrics = "COLUMNS('^(Avg|Count|Max|Sum|Comment|total_)')"
    values = f"""
        SELECT repository_name, file_path, class_name, human_written_code, class_skeleton, doc_tier,
            {metrics} FROM classes ORDER BY ALL
    """
    for form in ("csv", "parquet"):
        cli("export", "v1", "--as", "openclassgen", "--out", f"out.{form}")
        cli("import", "openclassgen", f"out.{form}", "--name", form)
        assert rows_of(form, values) == rows_of("v1", values)
        cli("export", form, "--as", "openclassgen", "--out", "again.csv")
        assert Path("again.csv").read_bytes() == Path("out.csv").read_bytes()


def test_the_manifest_and_card_say_what_it_is(v1):
    manifest = manifest_of()
    for file in manifest["files"]:
        assert hashlib.sha256((v1 / file["path"]).read_bytes()).hexdigest() == file["sha256"]
    revisions = [(one["repository_name"], one["revision"]) for one in manifest["sources"]]
    assert revisions == query("SELECT repository_name, revision FROM repositories ORDER BY 1")
    _, header, text = (v1 / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["configs"][0]["config_name"] == "classes"
    assert all(name in text and revision in text for name, revision in revisions)
    assert "| `MIT` | 12 |" in text
    assert "/released" not in str([manifest, text, rows_of("v1", "FROM classes, repositories")])


@pytest.mark.slow
def test_data_files_are_the_same_bytes_each_time_on_a_folder_and_on_minio(
    tmp_path, minio, monkeypatch
):
    found = []
    for is_bucket in (False, True):
        if is_bucket:
            minio.new_store(monkeypatch)
        small_corpus(tmp_path)
        licensed_store(tmp_path, {"copy": large_class("C0x0")})
        for name in ("a", "b"):
            cut(name)
            found.append(data_files(name))
    assert len(found[0]) == 7 and all(files == found[0] for files in found)


def test_a_files_bytes_do_not_depend_on_how_its_rows_arrive(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_GROUP_ROWS", 7)
    monkeypatch.setattr(staging, "_GROUPS_PER_FILE", 3)
    rows = pl.DataFrame({name: range(50) for name in DROPPED.names})
    rows, written = rows.cast(staging.polars_schema(DROPPED)), []
    for size in (1, 7, 50):
        writer = staging.TableWriter(tmp_path, DROPPED)
        for batch in rows.iter_slices(size):
            writer.write(batch)
        written.append(writer.close())
    assert written[0] == written[1] == written[2]
    assert pl.read_parquet([tmp_path / file["path"] for file in written[0]]).equals(rows)
    assert [file["rows"] for file in written[0]] == [21, 21, 8]


def test_verify_names_a_file_with_one_changed_byte(cli, any_store, tmp_path):
    store, chance = small_corpus(tmp_path), random.Random(0)
    cut()
    assert cli.json("verify", "v1")["passed"]
    for path in ["manifest.json", *(file["path"] for file in manifest_of()["files"])]:
        data = store.backend.read(key := f"releases/v1/{path}")
        changed = bytearray(data)
        changed[chance.randrange(len(data))] ^= 1
        store.backend.write(key, bytes(changed))
        result = cli("verify", "v1", "--json", status=1)
        assert result.json["damaged_files"] == [key] and key in result.err
        store.backend.write(key, data)
    store.backend.delete(key)
    assert cli.json("verify", "v1", status=1)["damaged_files"] == [key]


def test_a_query_refuses_a_changed_release(cli, v1):
    [path] = v1.glob("data/train-*")
    path.write_bytes(next(v1.glob("data/test-*")).read_bytes())
    assert path.name in cli("sql", "FROM classes", "--release", "v1", status=1).err


@pytest.mark.slow
def test_it_survives_refresh_remove_and_gc(cli, any_store, tmp_path):
    small_corpus(tmp_path)
    cut()
    before = cli("sql", "FROM classes", "--release", "v1", "--format", "csv").out
    (tmp_path / "code/r0/m.py").write_text(large_class("Rewritten"))
    cli("refresh")
    cli("remove", "local:code/r1", "local:code/r2")
    assert cli.json("gc")["deleted_files"]
    cli("verify", "v1")
    assert cli("sql", "FROM classes", "--release", "v1", "--format", "csv").out == before
    assert "never changes" in cli("release", "v1", status=1).err


@pytest.mark.slow
def test_a_killed_release_leaves_no_release_and_no_blocked_name(
    cli, any_store, tmp_path, monkeypatch
):
    store = small_corpus(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    killed = subprocess.run([sys.executable, "-c", DIE_AT_THE_LAST_STEP])
    assert killed.returncode == -signal.SIGKILL
    assert release_names(store) == []
    assert "has no release v1" in cli("sql", "FROM classes", "--release", "v1", status=1).err
    cut("v1")
    cli("gc")
    cli("verify", "v1")
    assert len(store.backend.listing("releases/v1/data")) == len(data_files("v1"))
    assert list(store.backend.staging_area.glob("*")) == []


@pytest.mark.slow
def test_of_two_that_race_for_a_name_one_wins_whole(cli, any_store, tmp_path):
    small_corpus(tmp_path)
    with screened("v1", where="doc_tier = 'full'") as slower:
        cut("v1")
        with pytest.raises(ClassmillError, match="has a release v1 already"):
            finish(slower)
    cli("verify", "v1")
    assert rows_of("v1", "SELECT count(*) FROM classes") == [(12,)]


def test_a_newer_format_is_refused_by_name(cli, v1):
    (v1 / "manifest.json").write_text(json.dumps(manifest_of() | {"format_version": 99}))
    assert "format version 99" in cli("sql", "FROM classes", "--release", "v1", status=1).err


@pytest.mark.parametrize("name", ["", "a/b", "../up", "v1.", "x.lock", "é"])
def test_a_wrong_name_is_refused(cli, v1, name):
    assert "cannot name a release" in cli("release", name, status=2).err


def test_diff(cli, v1, tmp_path):
    cli("remove", "local:code/r1", "local:code/r0")
    changed = large_class("C0x0", words=31) + large_class("C0x1", "partial")
    changed += large_class("C0x2", "none") + '        self.password = "Tr0ub4dor&3"\n'
    licensed_store(tmp_path, {"r0": changed, "new": large_class("New")})
    cut("v2")
    summary = cli.json("diff", "v1", "v2", "--out", "diff.csv")
    expected = {
        "added": 1,
        "removed": 4,
        "changed": 1,
        "unchanged": 7,
        "moved_between_splits": 0,
        "removed_because": {"not_chosen": 3, "secret": 1},
        "repositories_added": ["local:code/new"],
        "repositories_removed": ["local:code/r1"],
        "repositories_changed": ["local:code/r0"],
    }
    assert {name: summary[name] for name in expected} == expected
    assert len(pl.read_csv("diff.csv")) == 6
    assert "changed m.C0x0" in cli("diff", "v1", "v2").out
