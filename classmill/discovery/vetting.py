"""Decide whether a repository is an engineered project, and say why not."""

from typing import Any, TypedDict
from urllib.parse import parse_qs, quote, urlsplit

from classmill.discovery.client import Client, GitHubError, GitHubTimeoutError, body_of
from classmill.discovery.pieces import SearchHit
from classmill.discovery.search import Search

_COUNTS = """
query($ids: [ID!]!) {
  nodes(ids: $ids) {
    ... on Repository {
      databaseId
      nameWithOwner
      releases { totalCount }
      pullRequests { totalCount }
      issues { totalCount }
    }
  }
}
"""
_COUNTED = {"releases": "releases", "pull_requests": "pullRequests", "issues": "issues"}
_REMOVED = (404, 451)


class Vetted(TypedDict):
    name: str
    metadata: dict[str, Any]
    reason: str | None  # None if it is kept
    detail: str


def vet(candidates: list[SearchHit], search: Search, client: Client) -> list[Vetted]:
    """A verdict on each. Cheap tests come first, so few need a request of their own."""
    licensed = [
        one for one in candidates if one["metadata"]["license"] not in (None, "NOASSERTION")
    ]
    counts = _counts(client, [one["node_id"] for one in licensed]) if licensed else {}
    verdicts = []
    for one in candidates:
        verdict = Vetted(name=one["name"], metadata=one["metadata"].copy(), reason=None, detail="")
        if rejection := _rejection(client, verdict, counts.get(one["node_id"]), search):
            verdict["reason"], verdict["detail"] = rejection
        verdicts.append(verdict)
    return verdicts


def _rejection(
    client: Client, verdict: Vetted, counts: dict[str, Any] | None, search: Search
) -> tuple[str, str] | None:
    """The reason to reject it and a detail, or None. Adds what it learns to the verdict."""
    metadata = verdict["metadata"]
    if metadata["license"] is None:
        return "no_license", "GitHub found no licence"
    if metadata["license"] == "NOASSERTION":
        return "unknown_license", "GitHub does not recognise its licence"
    if counts is None:
        return "gone", "it was deleted, blocked or made private after the search"
    if "forbidden" in counts:
        return "forbidden", f"GitHub does not show it to this token: {counts['forbidden']}"
    verdict["name"] = counts["nameWithOwner"]  # the search index lags behind a rename
    metadata.update({name: counts[field]["totalCount"] for name, field in _COUNTED.items()})
    for name in _COUNTED:
        if rejection := _too_few(name, metadata[name], search):
            return rejection
    path = f"/repos/{quote(verdict['name'])}/contributors"
    reply = client.get(path, per_page=1, anon="true", tolerate=(403, *_REMOVED))
    if reply.status_code == 403 and "too large" in reply.text:
        return None  # a history that GitHub will not count has contributors enough
    if reply.status_code == 403:
        return "forbidden", "GitHub does not show its contributors to this token"
    if not reply.is_success:
        return "gone", f"GitHub answered {reply.status_code} when asked for its contributors"
    if "last" in reply.links:
        metadata["contributors"] = int(
            parse_qs(urlsplit(reply.links["last"]["url"]).query)["page"][0]
        )
    else:
        metadata["contributors"] = len(body_of(reply)) if reply.content else 0
    return _too_few("contributors", metadata["contributors"], search)


def _too_few(name: str, count: int, search: Search) -> tuple[str, str] | None:
    least = getattr(search, f"min_{name}")
    return (f"too_few_{name}", f"it has {count}; the least is {least}") if count < least else None


def _counts(client: Client, node_ids: list[str]) -> dict[str, dict[str, Any] | None]:
    """Each repository's counts, or None if it is gone. One that failed is never taken for 0."""
    try:
        reply = client.graphql(_COUNTS, ids=node_ids)
        errors = [
            e for e in reply.get("errors") or () if e.get("type") not in ("NOT_FOUND", "FORBIDDEN")
        ]
        nodes = (reply.get("data") or {}).get("nodes")
        if errors or nodes is None:
            cause = errors[0].get("message") if errors else "it sent no data"
            raise GitHubTimeoutError(f"GitHub could not count releases and issues: {cause}")
    except GitHubTimeoutError:
        if len(node_ids) == 1:
            raise
        half = len(node_ids) // 2
        return _counts(client, node_ids[:half]) | _counts(client, node_ids[half:])
    if len(nodes) != len(node_ids):
        raise GitHubError("GitHub answered for other repositories than it was asked about.")
    for error in (one for one in reply.get("errors") or () if one["type"] == "FORBIDDEN"):
        # Without a path, any that is missing may be the one.
        places = error.get("path", ())[1:2] or [n for n, node in enumerate(nodes) if not node]
        for place in places:
            nodes[place] = {"forbidden": error.get("message")}
    return dict(zip(node_ids, nodes, strict=True))
