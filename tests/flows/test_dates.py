from datetime import datetime

import pytest

from tests.support.commands import column, query, tables
from tests.support.repositories import Repository, one_class

FIRST, SECOND = "2021-01-01", "2023-01-01"


def dates():
    rows = query("SELECT name, first_seen_at::DATE::TEXT, written_after::DATE::TEXT FROM classes")
    return {name: (first_seen, after) for name, first_seen, after in rows}


@pytest.fixture(params=["local", "remote"])
def new_repository(request, git_server):
    def make(name):
        repository = git_server.repository(f"a/{name}")
        repository.source = repository.url if request.param == "remote" else repository.path
        return repository

    return make


@pytest.mark.slow
def test_old_new_moved_and_young_classes_for_two_cutoffs(cli, new_repository):
    old, young = new_repository("old"), new_repository("young")
    names = ("Old", "Moved", "Renamed", "Restyled", "Edited")
    old.commit({f"{name}.py": one_class(name) for name in names}, "2020-01-01")
    old.commit({"middle.py": one_class("Middle")}, "2022-01-01")
    restyled = "class Restyled():\n  # Why.\n  def value(self,): return ('of ' 'Restyled')\n"
    changes = {
        "new.py": one_class("New"),
        "Moved.py": None,
        "deep/er.py": one_class("Moved"),
        "Renamed.py": one_class("Renamed").replace("class Renamed", "class Alias"),
        "Restyled.py": restyled,
        "Edited.py": one_class("Edited").replace("return", "yield"),
    }
    old.commit(changes, "2024-01-01")
    young.commit({"early.py": one_class("YoungEarly")}, "2022-06-01")
    young.commit({"late.py": one_class("YoungLate")}, "2024-06-01")

    cli("build", old.source, young.source, "--updated-after", FIRST)
    unchanged = dict.fromkeys(("Old", "Moved", "Alias", "Restyled"), ("2020-01-01", None))
    assert dates() == {
        **unchanged,
        **dict.fromkeys(("Middle", "New", "Edited"), ("2024-01-01", FIRST)),
        **dict.fromkeys(("YoungEarly", "YoungLate"), ("2024-06-01", FIRST)),
    }
    assert query("SELECT history_is_younger FROM repositories ORDER BY repository_name") == [
        (False,),
        (True,),
    ]

    assert cli.json("refresh", "--updated-after", SECOND)["files_extracted"] == 0
    assert dates() == {
        **unchanged,
        "Middle": ("2022-01-01", FIRST),
        "YoungEarly": ("2022-06-01", FIRST),
        **dict.fromkeys(("New", "Edited"), ("2024-01-01", SECOND)),
        "YoungLate": ("2024-06-01", SECOND),
    }

    cli("build", old.source, young.source, "--updated-after", SECOND, "--store", "other")
    cli("refresh", "--updated-after", FIRST, "--store", "other")
    assert tables("other") == tables()
    assert cli.json("refresh", "--updated-after", FIRST)["unchanged"] == 2


@pytest.mark.slow
def test_refreshes_alone_date_a_class_and_one_that_returns_is_not_new(cli, new_repository):
    repository = new_repository("r")
    repository.commit({"a.py": one_class("Returns")}, "2020-01-01")
    cli("build", repository.source)
    repository.commit({"a.py": None}, "2021-01-01")
    cli("refresh")
    repository.commit({"b.py": one_class("Returns") + one_class("New")}, "2022-01-01")
    cli("refresh")
    assert dates() == {"Returns": ("2020-01-01", None), "New": ("2022-01-01", "2021-01-01")}


def test_a_branch_counts_from_when_it_was_merged(cli, new_repository):
    repository = new_repository("r")
    repository.commit({"a.py": one_class("Old")}, "2020-01-01")
    repository.git("checkout", "-b", "side")
    repository.commit({"a.py": None, "b.py": one_class("Side")}, "2020-06-01")
    repository.commit({"a.py": one_class("Old")}, "2021-06-01")
    repository.git("checkout", "main")
    repository.git("merge", "--no-ff", "--no-edit", "side", date="2022-01-01")
    cli("build", repository.source, "--updated-after", FIRST)
    assert dates() == {"Old": ("2020-01-01", None), "Side": ("2022-01-01", FIRST)}


def test_a_class_in_a_file_that_did_not_parse_is_not_called_new(cli, new_repository):
    repository = new_repository("r")
    repository.commit({"a.py": one_class("Hidden") + "print 'x'\n"}, "2020-01-01")
    repository.commit({"a.py": one_class("Hidden") + one_class("New")}, "2022-01-01")
    cli("build", repository.source, "--updated-after", FIRST)
    assert dates() == {"Hidden": ("2022-01-01", None), "New": ("2022-01-01", FIRST)}


def test_a_shallow_clone_is_not_taken_for_a_young_history(cli, tmp_path):
    origin = Repository(tmp_path / "origin")
    origin.commit({"a.py": one_class("Old")}, "2020-01-01")
    origin.commit({}, "2022-01-01")
    origin.git("clone", "--depth=1", origin.path.as_uri(), str(tmp_path / "shallow"))
    cli("build", tmp_path / "shallow", "--updated-after", FIRST)
    assert dates() == {"Old": ("2022-01-01", None)}


def test_only_repositories_with_a_later_commit_are_taken(cli, new_repository):
    quiet, busy = new_repository("quiet"), new_repository("busy")
    quiet.commit({"a.py": one_class("Quiet")}, "2020-01-01")
    busy.commit({"a.py": one_class("Busy")}, "2022-01-01")
    summary = cli.json("build", quiet.source, busy.source, "--updated-after", FIRST)
    assert (summary["added"], summary["not_updated"]) == (1, 1)
    assert column("SELECT name FROM classes") == ["Busy"]

    cli("build", quiet.source)
    before = tables()
    quiet.commit({"b.py": one_class("StillBeforeTheCutoff")}, "2020-06-01")
    assert cli.json("refresh", "--updated-after", FIRST)["not_updated"] == 1
    assert tables() == before


def test_a_package_is_compared_with_its_last_release_before_the_cutoff(cli, index):
    old, two, new = (one_class(name) for name in ("Old", "Two", "New"))
    index.publish("p", "1.0", {"m.py": old}, "2019-01-01")
    index.publish("p", "2.0", {"m.py": old + two}, "2020-01-01")
    index.publish("p", "1.1", {"m.py": old}, "2020-06-01")
    index.publish("p", "3.0", {"m.py": old + two + new}, "2022-01-01")
    cli("build", "pypi:p", "--updated-after", FIRST)
    seen = ("2020-01-01", None)
    assert dates() == {"Old": seen, "Two": seen, "New": ("2022-01-01", FIRST)}


def test_a_nonsensical_time_zone_does_not_move_the_date(cli, new_repository):
    repository = new_repository("r")
    repository.commit({"a.py": one_class("A")})
    who = "Test <test@example.invalid> 1600000000 +51800"
    text = f"tree {repository.git('write-tree')}\nauthor {who}\ncommitter {who}\n\nOdd\n"
    sha = repository.git("hash-object", "-t", "commit", "-w", "--literally", "--stdin", stdin=text)
    repository.git("update-ref", "HEAD", sha)
    cli("build", repository.source)
    assert column("SELECT committed_at FROM repositories") == [datetime(2020, 9, 13, 12, 26, 40)]


@pytest.mark.parametrize("date", ["yesterday", "2021-13-01", "01/02/2021", "2999-01-01", ""])
def test_a_wrong_date_is_named_before_any_work(cli, tmp_path, date):
    assert "--updated-after" in cli("build", ".", "--updated-after", date, status=2).err
    assert not (tmp_path / "classmill-data").exists()
