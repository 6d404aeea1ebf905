"""Cut a query by creation date into pieces that GitHub will list whole."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypedDict

from classmill.core.dates import parse_date
from classmill.discovery.client import Client, GitHubError, body_of
from classmill.discovery.search import SECOND, range_text
from classmill.store.journal import Journal

RESULT_CAP = 1_000
_PAGE_SIZE = 100
_TRIES = 2
# GitHub may time out however small the range is, and halving it for ever would never end.
_MAX_SPLITS_FOR_GAPS = 3


class SearchHit(TypedDict):
    name: str
    node_id: str
    metadata: dict[str, Any]


class QueryPiece(TypedDict):
    query: str
    candidates: list[SearchHit]
    is_over_cap: bool
    gap: str | None  # why some of its matches may be missing


def pieces_of(
    client: Client, journal: Journal, query: str, first: datetime, last: datetime
) -> Iterator[QueryPiece]:
    """The query's results in pieces, newest first, for every second from `first` to `last`."""
    pending = [(first, last, 0)] if first <= last else []
    while pending:
        first, last, gaps = pending.pop()
        text = f"{query} created:{range_text(first, last)}"
        can_split = first < last
        piece = journal.recall(
            _read_piece, text, can_split, is_final=lambda one: one["gap"] is None, client=client
        )
        has_gap = piece["gap"] is not None
        if can_split and (piece["is_over_cap"] or (has_gap and gaps < _MAX_SPLITS_FOR_GAPS)):
            middle = first + (last - first) // SECOND // 2 * SECOND
            pending += [(first, middle, gaps + has_gap), (middle + SECOND, last, gaps + has_gap)]
        else:
            yield piece


def _read_piece(query: str, can_split: bool, client: Client) -> QueryPiece:
    gap, seen = None, {}
    for _ in range(_TRIES):
        found: dict[int, SearchHit] = {}
        is_complete, total = True, 0
        for page in _pages(client, query):
            total = max(total, page["total_count"])
            if total > RESULT_CAP and can_split:
                return QueryPiece(query=query, candidates=[], is_over_cap=True, gap=None)
            is_complete &= not page["incomplete_results"]
            found.update({item["id"]: _candidate(item) for item in page["items"]})
        seen.update(found)
        if total > RESULT_CAP:
            gap = f"{total:,} match within one second, and GitHub lists {RESULT_CAP:,}"
            break
        if is_complete and len(found) >= total:
            gap = None
            break
        # The order may shift between two pages, which repeats one repository and hides another.
        gap = f"GitHub listed {len(found)} of {total}" if is_complete else "GitHub timed out"
    return QueryPiece(query=query, candidates=list(seen.values()), is_over_cap=False, gap=gap)


def _pages(client: Client, query: str) -> Iterator[dict[str, Any]]:
    reply = client.get(
        "/search/repositories", q=query, sort="stars", order="desc", per_page=_PAGE_SIZE
    )
    for number in range(1, RESULT_CAP // _PAGE_SIZE + 1):
        page = body_of(reply)
        if (
            not isinstance(page, dict)
            or {"total_count", "incomplete_results", "items"} - page.keys()
        ):
            raise GitHubError("The answer is not a GitHub search's. Check github_api_url.")
        yield page
        if "next" not in reply.links or number * _PAGE_SIZE >= RESULT_CAP:
            return
        reply = client.get(reply.links["next"]["url"])


def _candidate(item: dict[str, Any]) -> SearchHit:
    times = {
        name: parse_date(item[name], f"GitHub's {name}").isoformat()
        for name in ("created_at", "pushed_at")
        if item.get(name)
    }
    metadata = {
        "github_id": item["id"],
        "license": item["license"].get("spdx_id") or "NOASSERTION" if item.get("license") else None,
        "stars": item.get("stargazers_count"),
        "forks": item.get("forks_count"),
        "topics": item.get("topics") or None,
        **times,
    }
    return SearchHit(name=item["full_name"], node_id=item["node_id"], metadata=metadata)
