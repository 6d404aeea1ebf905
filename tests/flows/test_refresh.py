import shutil

import pytest

from classmill.core.settings import load_settings
from classmill.store.manifest import all_files
from classmill.store.store import Store
from tests.support.commands import column, query, tables
from tests.support.repositories import make_repositories, one_class, write_files

DERIVED = "from pkg.base import Base\n\nclass Derived(Base):\n    pass\n"


def new_commit(repository):
    repository.commit({"pkg/new.py": DERIVED.replace("Derived", "New")}, "2021-01-01")


def deleted_file(repository):
    repository.commit({"pkg/base.py": None}, "2021-01-01")


def moved_file(repository):
    repository.commit({"pkg/derived.py": None, "pkg/sub/moved.py": DERIVED}, "2021-01-01")


def force_push(repository):
    repository.git("reset", "--hard", "HEAD~")
    repository.commit({"pkg/other.py": one_class("Other")}, "2019-06-01")


def renamed_default_branch(repository):
    repository.git("branch", "--move", "trunk")
    new_commit(repository)


@pytest.mark.parametrize(
    "change", [new_commit, deleted_file, moved_file, force_push, renamed_default_branch]
)
@pytest.mark.slow
def test_a_refreshed_store_equals_a_fresh_build(cli, git_server, change):
    moving, still = git_server.repository("a/moving"), git_server.repository("a/still")
    moving.commit({"pkg/__init__.py": "", "pkg/base.py": one_class("Base")}, "2019-01-01")
    moving.commit({"pkg/derived.py": DERIVED, "broken.py": "def ("})
    still.commit({"m.py": one_class("Still")})
    cli("build", moving.url, still.url)
    before = tables(without_dates=True)

    change(moving)
    git_server.requests.clear()
    summary = cli.json("refresh")

    assert (summary["changed"], summary["unchanged"]) == (1, 1)
    assert {request.path.split("/")[2] for request in git_server.fetches} == {"moving"}
    cli("build", moving.url, still.url, "--store", "fresh")
    assert tables(without_dates=True) == tables("fresh", without_dates=True) != before


def test_no_change_fetches_nothing_and_writes_nothing(cli, tmp_path, git_server, index, any_store):
    repository = git_server.repository("a/b")
    repository.commit({"m.py": one_class("A")})
    index.publish("p", "1.0", {"m.py": one_class("P")})
    cli("build", repository.url, "pypi:p", write_files(tmp_path / "f", {"m.py": one_class("F")}))
    assert git_server.fetches and index.downloads
    manifest = Store.open(load_settings()).manifest()
    git_server.requests.clear()
    index.requests.clear()

    summary = cli.json("refresh")

    assert (summary["unchanged"], summary["files_extracted"]) == (3, 0)
    assert git_server.requests and not git_server.fetches and not index.downloads
    assert Store.open(load_settings()).manifest() == manifest


def test_the_summary_counts_classes_added_changed_and_removed(cli, tmp_path):
    [repository] = make_repositories(tmp_path, 1)
    cli("build", repository)
    edited = one_class("C0_1").replace("return", "yield")
    repository.commit({"m0.py": None, "m1.py": edited, "n.py": one_class("N") + one_class("O")})
    summary = cli.json("refresh")
    assert [summary[f"classes_{what}"] for what in ("added", "changed", "removed")] == [2, 1, 1]


def test_a_pinned_package_stays_and_an_unpinned_one_moves(cli, index):
    for project in ("pinned", "free"):
        index.publish(project, "1.0", {"m.py": one_class("Old")})
    cli("build", "pypi:pinned==1.0", "pypi:free")
    for project in ("pinned", "free"):
        index.publish(project, "2.0", {"m.py": one_class("New")}, "2021-01-01")
    cli("refresh")
    found = query("SELECT repository_name, revision, name FROM classes ORDER BY 1")
    assert found == [("pypi:free", "2.0", "New"), ("pypi:pinned", "1.0", "Old")]


def test_an_unreachable_remote_keeps_its_classes_and_is_tried_again(cli, git_server):
    repository = git_server.repository("a/b")
    repository.commit({"m.py": one_class("A")})
    cli("build", repository.url)
    git_server.faults = [503] * 10
    cli("refresh", status=1)
    assert query("SELECT status, error LIKE '%503%' FROM repositories") == [("failed", True)]
    assert column("SELECT name FROM classes") == ["A"]

    git_server.faults = []
    assert cli.json("refresh")["unchanged"] == 1
    assert query("SELECT status, error FROM repositories") == [("ok", None)]


def test_a_local_repository_that_is_gone_keeps_its_classes(cli, tmp_path):
    gone, _ = repositories = make_repositories(tmp_path, 2)
    cli("build", *repositories)
    shutil.rmtree(gone.path)
    cli("refresh", status=3)
    assert query("SELECT count(*) FROM classes") == [(6,)]


@pytest.mark.parametrize("victim", ["shards/classes", "shards/history", "packs/classes"])
@pytest.mark.slow
def test_a_damaged_file_is_named_and_rebuilt(cli, tmp_path, any_store, victim):
    repositories = make_repositories(tmp_path, 2)
    repositories[0].commit({"new.py": one_class("New")}, "2022-01-01")
    repositories[1].commit({}, "2022-01-01")
    cli("build", *repositories, "--updated-after", "2021-01-01")
    before = tables()
    store = Store.open(load_settings())
    folder, table = victim.split("/")
    keys = sorted(file["key"] for file in all_files(store.manifest()))
    key = next(key for key in keys if key.startswith(folder) and f".{table}." in key)
    data = store.backend.read(key)
    store.backend.write(key, data[:20] + bytes([data[20] ^ 1]) + data[21:])
    shutil.rmtree(getattr(store.backend, "copies", "no copies"), ignore_errors=True)

    assert key in cli("status", status=1).err
    if folder == "packs":
        assert key in cli("sql", "SELECT count(*) FROM classes", status=1).err
    assert cli.json("refresh")["damaged_files"] == [key]
    cli("status")
    assert tables() == before


def test_refresh_needs_a_store(cli):
    assert "There is no store" in cli("refresh", status=1).err
