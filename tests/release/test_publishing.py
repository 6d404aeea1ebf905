import io
from pathlib import Path

import polars as pl
import pytest

from classmill.store.release_schema import OPENCLASSGEN
from tests.support.commands import run_process
from tests.support.releases import cut, large_class, licensed_store, rows_of


@pytest.fixture
def released(v1):
    return files_of("v1")


def files_of(name):
    folder = Path("classmill-data/releases", name)
    paths = filter(Path.is_file, folder.rglob("*"))
    return {".gitattributes": b""} | {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in paths
    }


def publish(name="v1", *flags, status=0):
    return run_process("publish", name, "lab/classes", "--json", *flags, status=status)


def titles(hub):
    return [title for title, _ in hub.datasets["lab/classes"].commits.values()][1:]


def test_each_release_is_one_tagged_commit_and_a_second_try_changes_nothing(
    hub, released, tmp_path
):
    first = publish("v1", "--private").json
    dataset = hub.datasets["lab/classes"]
    assert dataset.private and dataset.tags == {"v1": first["commit"]}
    assert dataset.files() == released

    licensed_store(tmp_path, {"later": large_class("Later")})
    cut("v2")
    publish("v2")
    assert (dataset.files(), dataset.files("v1")) == (files_of("v2"), released)
    assert publish().json == first | {"already_published": True}
    assert titles(hub) == ["Release v1", "Release v2"]


def test_a_dry_run_sends_nothing(hub, released):
    sizes = publish("v1", "--dry-run").json["files"]
    assert sizes == {path: len(data) for path, data in released.items() if data}
    assert hub.requests == []


@pytest.mark.parametrize(
    ("step", "fault"), [("commit", "timeout"), ("commit", "cut off"), ("tag", "timeout")]
)
def test_a_step_that_landed_without_a_reply_is_not_repeated(hub, released, step, fault):
    hub.faults[step] = fault
    publish()
    assert titles(hub) == ["Release v1"]
    assert hub.datasets["lab/classes"].files("v1") == released


@pytest.mark.parametrize("step", ["commit", "tag"])
def test_it_can_be_run_again_after_a_failure(hub, released, step):
    hub.faults[step] = "refused"
    error = publish(status=1).err
    assert "storage quota" in error and "safe to run this again" in error
    assert hub.datasets["lab/classes"].tags == {}
    publish()
    assert titles(hub) == ["Release v1"]
    assert hub.datasets["lab/classes"].files("v1") == released


@pytest.mark.parametrize("files", [{}, {"manifest.json": b"{}"}])
def test_a_tag_on_other_data_is_never_moved(hub, released, files):
    dataset = hub.add("lab/classes", files)
    tags = dataset.tags = {"v1": dataset.head}
    assert "has a tag v1 already" in publish(status=1).err
    assert titles(hub) == [] and dataset.tags == tags


def test_what_would_go_wrong_is_refused_before_a_commit(hub, released, monkeypatch):
    hub.add("lab/classes")
    assert "is public" in publish("v1", "--private", status=1).err
    assert "owner/name" in run_process("publish", "v1", "classes", status=2).err
    monkeypatch.setenv("HF_TOKEN", "wrong-token")
    error = publish(status=1).err
    assert "Invalid credentials" in error and "wrong-token" not in error
    monkeypatch.delenv("HF_TOKEN")
    assert "HF_TOKEN" in publish(status=2).err
    data_file = next(path for path in released if path.startswith("data/"))
    Path("classmill-data/releases/v1", data_file).write_bytes(b"PAR1")
    assert data_file in publish(status=1).err
    assert titles(hub) == []


def test_import_downloads_one_form_of_the_corpus(hub):
    row = dict.fromkeys(OPENCLASSGEN.names, 1) | dict.fromkeys(OPENCLASSGEN.names[1:6], "a/b")
    files = {"README.md": b"", "all.csv": pl.DataFrame([row] * 2).write_csv().encode()}
    for number in range(2):
        pl.DataFrame([row | {"id": number}]).write_parquet(buffer := io.BytesIO())
        files[f"data/train-{number}.parquet"] = buffer.getvalue()
    assert "name the file" in run_process("import", "openclassgen", status=1).err
    hub.add("mrahman2025/OpenClassGen", files)
    run_process("import", "openclassgen")
    assert rows_of("openclassgen", "SELECT id FROM classes") == [(0,), (1,)]
    assert "not screened" in publish("openclassgen", status=2).err
