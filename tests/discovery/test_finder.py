from datetime import datetime
from pathlib import Path

import pytest

from classmill.core.settings import load_settings
from classmill.discovery.client import GitHubError
from classmill.discovery.domains import DOMAINS
from classmill.discovery.finder import Finder
from classmill.discovery.search import make_search
from classmill.store.store import Store
from tests.support.github import graphql_limit, primary_limit, secondary_limit

SEARCH = "/search/"


class Searcher:
    def __init__(self):
        self.waits = []

    def __call__(self, **filters):
        settings = load_settings()
        store, search = Store.open(settings, create=True), make_search(settings, **filters)
        finder = Finder(
            search, store, settings, Path("list.csv"), lambda _: None, self.waits.append
        )
        for domain, query in finder.queries():
            finder.run_query(domain, query)
        finder.save_search()
        return finder.findings

    def names(self, **filters):
        return sorted(entry.source for entry in self(**filters).kept)


@pytest.fixture
def find(github):
    return Searcher()


def rejected_ids(findings):
    return sorted(one["metadata"]["github_id"] for one in findings.rejected)


def test_paging_and_the_result_cap(github, find):
    for number in range(2345):
        github.add(f"o/r{number}", license="MIT" if number % 100 == 0 else None)
    findings = find()
    assert len(findings.kept) == 24 and not findings.gaps
    found = rejected_ids(findings) + [entry.metadata["github_id"] for entry in findings.kept]
    assert sorted(found) == list(range(1, 2346))


def test_more_than_the_cap_in_one_second_is_reported(github, find):
    for number in range(1001):
        github.add(f"o/r{number}", license=None, created="2024-01-01T00:00:00Z")
    github.add("o/next-second", created="2024-01-01T00:00:01Z")
    findings = find(created=("2024-01-01", "2024-01-02"))
    assert [entry.source for entry in findings.kept] == ["o/next-second"]
    assert len(findings.rejected) == 1000
    [gap] = findings.gaps
    assert "1,001 match within one second" in gap["error"]


@pytest.mark.parametrize("timeouts", [1, 3])
def test_incomplete_results_are_retried_and_then_split(github, find, timeouts):
    names = sorted(github.add(f"o/r{number}")["name"] for number in range(6))
    github.times_out = lambda query: len(github.asked(SEARCH)) <= timeouts
    findings = find(created=("2024-01-01", "2024-01-01T08:00"))
    assert sorted(entry.source for entry in findings.kept) == names
    assert not findings.gaps


def test_results_that_stay_incomplete_are_reported(github, find):
    github.add("o/r")
    github.times_out = lambda query: True
    assert {gap["error"] for gap in find().gaps} == {"GitHub timed out"}


def test_an_order_that_shifts_between_pages_hides_nothing(github, find):
    for number in range(150):
        last = github.add(f"o/r{number}", license=None, stars=500 - number)
    github.interceptors.append(
        lambda request: last.update(stars=999) if "page" in request.parameters else None
    )
    assert rejected_ids(find()) == list(range(1, 151))


@pytest.mark.parametrize(
    ("path", "limit", "least", "most"),
    [
        (SEARCH, lambda: primary_limit(40), 38, 42),
        (SEARCH, lambda: secondary_limit(retry_after=17), 17, 17),
        (SEARCH, secondary_limit, 60, 60),
        ("/graphql", lambda: graphql_limit(900), 898, 902),
        ("/graphql", secondary_limit, 60, 60),
        ("/repos/", lambda: primary_limit(900), 898, 902),
        ("/repos/", secondary_limit, 60, 60),
        ("/repos/", lambda: (429, {"retry-after": 5}, {}), 5, 5),
    ],
)
def test_a_rate_limit_is_waited_out(github, find, path, limit, least, most):
    github.add("o/r")
    github.once(path, limit())
    [entry] = find().kept
    assert entry.metadata["contributors"] == 4
    [wait] = find.waits
    assert least <= wait <= most


def test_the_last_request_of_an_allowance_is_followed_by_a_wait(github, find):
    nothing = {"total_count": 0, "incomplete_results": False, "items": []}
    github.once(SEARCH, (200, primary_limit(30)[1], nothing))
    find(topics=["a", "b"])
    [wait] = find.waits
    assert 27 <= wait <= 32


def test_a_limit_that_stays_is_waited_for_longer_and_then_given_up(github, find):
    github.interceptors.append(lambda request: secondary_limit())
    with pytest.raises(GitHubError, match="still limits"):
        find()
    assert find.waits == [60, 120, 240, 480, 960, 1920]


def test_a_stopped_search_resumes_without_asking_twice(github, find):
    for number in range(1100):
        github.add(f"o/r{number}", license="MIT" if number % 25 == 0 else None)
    whole = find()
    requests = len(github.requests)
    github.requests.clear()
    github.once("/graphql", (401, {}, {"message": "Bad credentials"}), after=30)
    with pytest.raises(GitHubError, match="Bad credentials.*go on"):
        find()
    assert find() == whole
    assert len(github.requests) == requests + 1


def test_a_renamed_repository_is_listed_once_under_its_new_name(github, find):
    github.add("new/name", indexed_name="old/name", topics=["a", "b"])
    assert find.names(topics=["a", "b"]) == ["new/name"]


def test_a_rename_during_vetting_is_followed(github, find):
    repository = github.add("old/name")
    github.interceptors.append(
        lambda request: repository.update(name="new/name") if "/repos/" in request.path else None
    )
    assert find().kept[0].metadata["contributors"] == 4


def test_each_rejection_has_its_reason(github, find, monkeypatch):
    cases = {
        "no_license": {"license": None},
        "unknown_license": {"license": "NOASSERTION"},
        "gone": {"is_gone": True},
        "forbidden": {"is_gone": True, "error": "FORBIDDEN"},
        "too_few_releases": {"releases": 0},
        "too_few_pull_requests": {"pullRequests": 4},
        "too_few_issues": {"issues": 4},
        "too_few_contributors": {"contributors": 1},
    }
    for reason, values in cases.items():
        github.add(f"o/{reason}", **values)
    github.add("o/least", releases=1, pullRequests=5, issues=5, contributors=2)
    github.add("o/uncountable", contributors=None)
    findings = find()
    assert {one["name"]: one["reason"] for one in findings.rejected} == {f"o/{r}": r for r in cases}
    counted = {name: metadata.get("contributors") for name, metadata in findings.kept}
    assert counted == {"o/least": 2, "o/uncountable": None}

    monkeypatch.setenv("CLASSMILL_MIN_RELEASES", "0")
    assert "o/too_few_releases" in find.names()


def test_a_count_that_times_out_is_asked_in_halves(github, find):
    names = sorted(github.add(f"o/r{number}")["name"] for number in range(5))
    github.interceptors.append(
        lambda request: (502, {}, None) if request.body.count(b"R_") > 2 else None
    )
    assert find.names() == names


def test_filters(github, find):
    github.add("o/plain")
    github.add("o/midnight", created="2025-01-01T00:00:00Z")
    github.add("o/stale", pushed="2024-06-01T00:00:00Z")
    github.add("o/famous", stars=5000, topics=["orm"])
    github.add("o/rust", language="rust")
    assert find.names(created=("2025-01-01", None)) == ["o/midnight"]
    assert find.names(created=(None, "2025-01-01")) == ["o/famous", "o/plain", "o/stale"]
    assert find.names(pushed=(None, "2025-01-01")) == ["o/stale"]
    assert find.names(pushed=("2025-01-01", None), stars=(0, 100)) == ["o/midnight", "o/plain"]
    assert find.names(stars=(51, None)) == find.names(topics=["ORM"]) == ["o/famous"]
    assert find().kept[0].metadata["created_at"] == datetime(2024, 1, 1, 4).isoformat()


def test_the_first_domain_wins_and_the_limit_is_for_each(github, find):
    github.add("o/both", description="a database of chess openings", stars=99)
    github.add("o/store", description="a key-value store")
    github.add("o/game", topics=["roguelike"])
    github.add("o/none", description="something else")

    def domains(**filters):
        return {name: metadata["domain"] for name, metadata in find(**filters).kept}

    assert len(DOMAINS) == 11
    assert domains(domains=["all"]) == {
        "o/both": "databases",
        "o/store": "databases",
        "o/game": "games",
    }
    assert domains(domains=["games,databases"], limit=1) == {
        "o/both": "databases",
        "o/game": "games",
    }


def test_the_token_does_not_follow_a_link_to_another_server(github, find, git_server):
    page = {"total_count": 200, "incomplete_results": False, "items": []}
    github.once(SEARCH, (200, {"Link": f'<{git_server.url}/next>; rel="next"'}, page))
    with pytest.raises(GitHubError, match="Refused"):
        find()
    assert git_server.requests == []
