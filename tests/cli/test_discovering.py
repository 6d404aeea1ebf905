import csv
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.commands import column, query, task_results
from tests.support.repositories import one_class

STORED = "SELECT repository_name FROM repositories"


@pytest.fixture
def publish(github, git_server, monkeypatch):
    monkeypatch.setenv("CLASSMILL_GITHUB_URL", git_server.url)

    def add(name, code=None, **values):
        git_server.repository(name).commit({"m.py": code or "# Why.\n" + one_class("A")})
        return github.add(name, **values)

    return add


def test_from_a_search_to_a_corpus(cli, prefect, github, publish):
    publish("o/good", topics=["sql", "tools"], stars=120)
    publish("o/terse", "class Terse:\n    x = 1\n", topics=["sql"])
    github.add("o/lonely", contributors=1, topics=["sql"])

    found = cli.json("discover", "--domain", "databases")
    assert (found["kept"], found["reasons"]) == (2, {"too_few_contributors": 1})
    searches = task_results(prefect, found, 2).items()
    assert [result for name, result in searches if " sql " in name] == ["2 kept, 1 rejected"]
    [row] = csv.DictReader(Path(found["rejected_list"]).read_text().splitlines())
    assert (row["source"], row["detail"]) == ("o/lonely", "it has 1; the least is 2")

    assert cli.json("build", "--list", found["list"])["excluded"] == {"low_comment_ratio": 1}
    assert query("SELECT repository_name, domain, stars FROM classes") == [
        ("o/good", "databases", 120)
    ]
    assert query("SELECT excluded_reason FROM all_classes WHERE name = 'Terse'") == [
        ("low_comment_ratio",)
    ]
    assert query(
        "SELECT github_id, license, contributors, releases, pull_requests, issues, topics, "
        "created_at FROM repositories WHERE excluded_reason IS NULL"
    ) == [(1, "MIT", 4, 3, 20, 30, ["sql", "tools"], datetime(2024, 1, 1, 1))]


def test_rerunning_the_search_adds_renames_and_respects_removal(cli, github, git_server, publish):
    renamed = publish("o/before")
    publish("o/unwanted")
    cli("discover")
    cli("build", "--list", "repositories.csv", "--updated-after", "2019-01-01")
    cli("remove", "o/unwanted")
    publish("o/new")
    renamed.update(name="o/after", indexed_name="o/after", stars=77)
    (git_server.root / "o/before").rename(git_server.root / "o/after")

    cli("refresh", "--discover")

    assert column(STORED) == column("SELECT repository_name FROM classes") == ["o/after", "o/new"]
    kept = "SELECT releases, history_is_younger FROM repositories WHERE stars = 77"
    assert query(kept) == [(3, True)]


def test_a_reused_name_is_refused(cli, github, publish):
    first = publish("o/name")
    cli("discover")
    cli("build", "--list", "repositories.csv")
    first["stars"] = 0
    github.add("o/name")
    assert "GitHub's repository 1" in cli("refresh", "--discover", status=3).err
    assert column("SELECT github_id FROM repositories") == [1]


def test_a_failed_search_does_not_stop_the_refresh(cli, github, publish):
    publish("o/r")
    cli("discover")
    cli("build", "--list", "repositories.csv")
    github.once("/", (500, {}, None))
    summary = cli.json("refresh", "--discover", status=3)
    assert (summary["unchanged"], summary["failures"][0]["source"]) == (1, "GitHub search")


def test_a_gap_exits_with_three(cli, github):
    github.times_out = lambda query: True
    assert "Incomplete: language:python" in cli("discover", status=3).err


@pytest.mark.parametrize(
    "flags",
    [
        ["--domain", "cooking"],
        ["--topic", "a user:b"],
        ["--created-after", "soon"],
        ["--pushed-before", "2024-01-01", "--pushed-after", "2025-01-01"],
        ["--max-stars", "5"],
        ["--min-issues", "-1"],
        ["--out", "no/folder.csv"],
    ],
)
def test_a_wrong_flag_is_named_before_any_request(cli, github, flags):
    assert flags[0] in cli("discover", *flags, status=2).err
    assert github.requests == []


def test_a_missing_or_wrong_token_is_named(cli, github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "wrong-one")
    errors = cli("discover", status=1).err
    assert "Check the token" in errors and "wrong-one" not in errors
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "Set GITHUB_TOKEN" in cli("discover", status=2).err
