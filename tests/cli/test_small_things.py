import sys
from pathlib import Path

import pytest

from classmill.release.card import card_of
from classmill.sources.lists import read_list
from classmill.store.releases import load_release
from tests.support.commands import query, run_process
from tests.support.releases import MIT, cut, rows_of
from tests.support.stores import fill_store, open_store


def test_show_tables_lists_only_what_can_be_read(bare_cli):
    open_store().commit(lambda _: None)
    names = bare_cli("sql", "SHOW TABLES", "--format", "csv").out.split()[1:]
    assert "classes" in names and all(query(f"SELECT count(*) FROM {n}") for n in names)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.md", "```text\na/b\npypi:c\n```\n"),
        ("list.txt", "a/b\npypi:c\n-----\nTotal: 2\n"),
        ("list.csv", "source,stars\na/b,1\npypi:c,2\nTotal,3\n"),
    ],
)
def test_the_layout_of_a_list_is_no_source(name, text):
    Path(name).write_text(text)
    assert [entry.source for entry in read_list(Path(name))] == ["a/b", "pypi:c"]


def test_a_wrong_time_limit_names_its_flag(bare_cli):
    assert (
        "Error: --timeout:"
        in bare_cli("eval", "b", "--samples", "a", "--timeout", "inf", status=2).err
    )


def test_gc_counts_what_a_killed_release_has_left(bare_cli):
    (store := open_store()).commit(lambda _: None)
    (store.backend.staging_folder() / "part").write_bytes(b"12345")
    freed = bare_cli.json("gc")
    assert (freed["deleted_files"], freed["deleted_bytes"]) == (1, 5)


def test_apparmor_is_named_with_its_profile(bare_cli, tmp_path, monkeypatch):
    (program := tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    said = " ".join(bare_cli("doctor", status=1).out.split())
    assert "AppArmor" in said and "flags=(unconfined) { userns, }" in said


def test_examples_and_classes_with_nothing_to_write(bare_cli, tmp_path):
    tiers = ('    """A."""\n', '        """B."""\n'), ('    """A."""\n', ""), ("", "")
    shape = "class {0}{1}:\n{2}    def of_{0}_{1}(self):\n{3}        {4}\n"
    files = {
        f"{folder}{name}{n}.py": shape.format(name, n, *docs, body)
        for folder, name, body in (
            ("", "Real", "return 1"),
            ("", "Stub", "..."),
            ("examples/", "Demo", "return 2"),
        )
        for n, docs in enumerate(tiers)
    }
    store = fill_store(tmp_path, {"r": files | MIT})
    for flags, kinds in (
        ([], 1),
        (["--include-examples"], 2),
        (["--include-examples", "--include-empty"], 3),
    ):
        words = "bench", "sample", "s", "--count", 3 * kinds + (kinds < 3), "--replace", *flags
        assert bare_cli.json(*words, status=3 * (kinds < 3))["problems"] == 3 * kinds
    bare_cli("remove", "--benchmark", "s")
    cut("v1")
    assert {name[:4] for (name,) in rows_of("v1", "SELECT name FROM sample")} == {"Real", "Demo"}
    words = "export", "v1", "--as", "sft", "--out", "sft"
    assert [bare_cli.json(*words, *more)["classes"] for more in ([], ["--include-empty"])] == [6, 9]

    release = load_release(store, "v1")
    release["sources"] *= 30_000
    assert len(card_of(release)) < 50_000


def test_a_sigterm_that_comes_during_a_finalizer_still_ends_the_command():
    code = """
import signal, time
from classmill.cli.ui import end_cleanly_on_sigterm
class Late:
    def __del__(self): signal.raise_signal(signal.SIGTERM)
end_cleanly_on_sigterm()
Late()
time.sleep(20)
raise RuntimeError
"""
    run_process("-c", code, command=[sys.executable])
