import gc
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import classmill
from classmill.core.errors import DamagedFileError, StoreError
from classmill.core.settings import load_settings
from classmill.corpus.removal import remove_repositories
from classmill.store import schema
from classmill.store.garbage import collect_garbage
from classmill.store.leases import Lease
from classmill.store.manifest import MANIFEST_KEY, all_files, files_to_query
from tests.support.commands import column, query
from tests.support.repositories import one_class
from tests.support.stores import fill_store, open_store

pytestmark = pytest.mark.usefixtures("any_store")
NAMES = "SELECT name FROM classes"


def repositories(*names):
    return {name: {"m.py": one_class(name)} for name in names}


def stored_keys(store):
    return {*store.backend.listing("shards"), *store.backend.listing("packs")}


def test_a_swap_succeeds_only_on_the_version_that_was_read():
    backend = open_store().backend
    first = backend.swap("key", b"one", None)
    assert backend.swap("key", b"other", None) is None
    second = backend.swap("key", b"two", first)
    assert backend.swap("key", b"stale", first) is None
    assert backend.read_versioned("key") == (b"two", second)
    assert backend.read("absent") is None


def test_writers_never_lose_each_others_work():
    def add(number):
        open_store().commit(
            lambda manifest: manifest.update(
                removed_github_ids=[*manifest.get("removed_github_ids", ()), number]
            )
        )

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(32)))
    assert sorted(open_store().manifest()["removed_github_ids"]) == list(range(32))


def test_an_empty_store_has_the_columns_of_a_full_one(tmp_path):
    def columns():
        names = ("repositories", "all_classes", "classes", "methods", "skipped_files")
        return {name: [row[:2] for row in query(f"DESCRIBE {name}")] for name in names}

    open_store().commit(lambda _: None)
    assert column(NAMES) == []
    empty = columns()
    fill_store(tmp_path, {"a": {"m.py": one_class("A"), "bad.py": "("}})
    assert columns() == empty
    assert {(c.name, c.type) for c in schema.CLASSES.columns} <= set(empty["all_classes"])


def test_a_newer_format_is_refused_by_name():
    store = open_store()
    store.backend.write(MANIFEST_KEY, json.dumps({"format_version": 99}).encode())
    with pytest.raises(StoreError, match="format version 99"):
        classmill.connect()


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format_version": 1}', None])
def test_a_lost_manifest_is_never_taken_for_an_empty_store(tmp_path, content):
    backend = fill_store(tmp_path, repositories("A")).backend
    backend.delete(MANIFEST_KEY)
    if content is not None:
        backend.write(MANIFEST_KEY, content)
    with pytest.raises(StoreError, match="backup"):
        collect_garbage(open_store())
    assert backend.listing("shards")


def test_a_missing_file_is_named(tmp_path):
    store = fill_store(tmp_path, repositories("A"))
    key = files_to_query(store.manifest())["classes"][0]["key"]
    store.backend.delete(key)
    with pytest.raises(DamagedFileError, match=key):
        classmill.connect()


@pytest.mark.slow
def test_a_change_rewrites_only_the_pack_that_it_touches(tmp_path):
    names = [f"C{number:02}" for number in range(85)]
    before = files_to_query(fill_store(tmp_path, repositories(*names)).manifest())["classes"]
    store = fill_store(tmp_path, {"C00": {"m.py": one_class("Changed")}})
    after = files_to_query(store.manifest())["classes"]
    assert (len(before), len(after)) == (3, 3)
    assert sum(file in before for file in after) == 2
    assert column(NAMES) == [*names[1:], "Changed"]


def test_gc_spares_an_open_query_and_then_leaves_only_what_is_current(tmp_path):
    store = fill_store(tmp_path, repositories("A", "B", "C"))
    connection = classmill.connect()
    remove_repositories(store, ["local:code/A"], load_settings())

    assert collect_garbage(store).files_in_use
    assert sorted(connection.sql(NAMES).fetchall()) == [("A",), ("B",), ("C",)]
    del connection
    gc.collect()
    before = stored_keys(store)
    assert collect_garbage(store, dry_run=True).deleted_files and stored_keys(store) == before
    collect_garbage(store)
    assert stored_keys(store) == {file["key"] for file in all_files(store.manifest())}
    assert column(NAMES) == ["B", "C"]


def test_gc_spares_what_a_running_build_wrote_and_files_that_are_not_ours(tmp_path):
    store = fill_store(tmp_path, repositories("A"))
    uncommitted, foreign = f"shards/x-{'0' * 20}.classes.parquet", "shards/notes.txt"
    with Lease(store, None):
        for key in (uncommitted, foreign):
            store.put(key, b"data")
        assert collect_garbage(store).deleted_files == 0
    assert collect_garbage(store).deleted_files == 1
    assert foreign in stored_keys(store)


@pytest.mark.slow
def test_a_lazy_frame_outlives_remove_and_gc(tmp_path):
    store = fill_store(tmp_path, repositories("A", "B"))
    frame = classmill.scan()
    gc.collect()
    remove_repositories(store, ["local:code/A"], load_settings())
    collect_garbage(store)
    assert sorted(frame.select("name").collect()["name"]) == ["A", "B"]
