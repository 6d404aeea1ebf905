"""Run a search to its end: find candidates, vet them, and list both kinds."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from classmill.core import dates
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.core.textfiles import csv_text
from classmill.discovery.client import Client, GitHubError, require_token
from classmill.discovery.pieces import SearchHit, pieces_of
from classmill.discovery.search import Search
from classmill.discovery.vetting import Vetted, vet
from classmill.sources.lists import Entry, write_list
from classmill.store.files import replacing
from classmill.store.journal import Journal, digest
from classmill.store.manifest import empty_manifest
from classmill.store.store import Store

REJECTED_KEY = "discovery/rejected.csv"
_BATCH = 25
_STALE_SECONDS = 7 * 24 * 3600


@dataclass
class Findings:
    kept: list[Entry] = field(default_factory=list)
    rejected: list[Vetted] = field(default_factory=list)
    gaps: list[dict[str, str]] = field(default_factory=list)  # queries that were not listed whole

    def rejected_csv(self) -> str:
        rows = (
            [r["name"], r["metadata"]["github_id"], r["reason"], r["detail"]] for r in self.rejected
        )
        return csv_text([["source", "github_id", "reason", "detail"], *rows])


class Finder:
    """Runs a search, and writes a list for `build` to `out`.

    Without one it serves a refresh: stored repositories are not vetted again, and removed ones
    stay out.
    """

    name = "GitHub"

    def __init__(
        self,
        search: Search,
        store: Store,
        settings: Settings,
        out: Path | None,
        tell: Callable[[str], None],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._search, self._store, self._out, self._tell = search, store, out, tell
        self._client = Client(settings, tell, sleep)
        name = digest([self._client.api_url, search])
        self._journal = Journal(store, name, stale_seconds=_STALE_SECONDS)
        self.findings, self._kept_in = Findings(), Counter[str | None]()
        manifest = empty_manifest() if out else store.manifest()
        stored = (one["metadata"] for one in manifest["repositories"].values())
        self._known = {one["github_id"]: one for one in stored if "github_id" in one}
        self._seen = set(manifest.get("removed_github_ids", ()))
        if self._journal.earlier:
            tell("Going on from where this search stopped.")
        self._started = datetime.fromisoformat(self._journal.recall(_start_time))

    def description(self) -> dict[str, Any]:
        return asdict(self._search)

    def queries(self) -> Iterator[tuple[str | None, str]]:
        """Each domain and query, for as long as the domain is under its limit."""
        for domain in tuple(self._search.domains) or (None,):
            for query in self._search.queries(domain):
                if self._kept_in[domain] != self._search.limit:
                    yield domain, query

    def run_query(self, domain: str | None, query: str) -> str:
        kept, rejected = len(self.findings.kept), len(self.findings.rejected)
        try:
            with self._client:
                for batch in self._batches(query):
                    if not self._take(batch, domain):
                        break
        except GitHubError as error:
            advice = "The same search will go on from where it stopped."
            raise GitHubError(f"{error} {advice}") from None
        kept, rejected = len(self.findings.kept) - kept, len(self.findings.rejected) - rejected
        return f"{kept:,} kept, {rejected:,} rejected"

    def _batches(self, query: str) -> Iterator[list[SearchHit]]:
        created = self._search.created_range(self._started)
        for piece in pieces_of(self._client, self._journal, query, *created):
            if piece["gap"] is not None:
                self.findings.gaps.append({"query": piece["query"], "error": piece["gap"]})
            new = [c for c in piece["candidates"] if c["metadata"]["github_id"] not in self._seen]
            for start in range(0, len(new), _BATCH):
                yield new[start : start + _BATCH]

    def _take(self, batch: list[SearchHit], domain: str | None) -> bool:
        """Keep or reject each hit, and say whether the domain has room for more."""
        findings, known, search = self.findings, self._known, self._search
        new = [one for one in batch if one["metadata"]["github_id"] not in known]
        verdicts = iter(self._journal.recall(vet, new, search, client=self._client) if new else ())
        for one in batch:
            self._seen.add(github_id := one["metadata"]["github_id"])
            if github_id in known:
                findings.kept.append(_entry(one["name"], known[github_id] | one["metadata"]))
            elif (verdict := next(verdicts))["reason"] is None:
                added = {"domain": domain, "min_comment_ratio": search.min_comment_ratio}
                findings.kept.append(_entry(verdict["name"], verdict["metadata"] | added))
            else:
                findings.rejected.append(verdict)
                continue
            self._kept_in[domain] += 1
            if self._kept_in[domain] == search.limit:
                return False
        where = f" ({domain})" if domain else ""
        self._tell(f"{len(findings.kept):,} kept, {len(findings.rejected):,} rejected{where}")
        return True

    def save_search(self) -> str:
        """Write the lists, and keep the search in the store for `--discover`."""
        kept, rejected = self.findings.kept, self.findings.rejected_csv()
        if out := self._out:
            for path, text in (out, write_list(kept)), (rejected_path(out), rejected):
                with replacing(path) as file:
                    file.write(text.encode())
        self._store.backend.write(REJECTED_KEY, rejected.encode())
        self._store.commit(lambda manifest: manifest.update({"search": self.description()}))
        self._journal.clear()
        return f"{len(kept):,} kept"

    def summary(self) -> dict[str, Any]:
        findings = self.findings
        return {
            "kept": len(findings.kept),
            "rejected": len(findings.rejected),
            "reasons": dict(Counter(one["reason"] for one in findings.rejected).most_common()),
            "incomplete_queries": findings.gaps,
            "complete": not findings.gaps,
        }

    def close(self) -> None:
        """Each query closes its own connections."""


def _start_time() -> str:
    return dates.now().isoformat()


def rejected_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.rejected.csv")


def _entry(name: str, metadata: dict[str, object]) -> Entry:
    return Entry(name, {key: value for key, value in metadata.items() if value is not None})


def saved_search(store: Store, settings: Settings) -> Search:
    saved = store.manifest().get("search")
    if saved is None:
        raise UsageError(
            f"--discover reruns a saved search, and {store.location} has none. "
            "Run `classmill discover` on this store first."
        )
    require_token(settings)
    return Search(**saved)
