"""Run a search to its end: find candidates, vet them, and list both kinds."""

import csv
import io
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from classmill import dates
from classmill.discovery.checkpoints import Checkpoints
from classmill.discovery.client import Client, GitHubError, require_token
from classmill.discovery.pieces import Candidate, pieces_of
from classmill.discovery.search import Search
from classmill.discovery.vetting import Verdict, vet
from classmill.errors import UsageError
from classmill.settings import Settings
from classmill.sources.lists import Entry
from classmill.store.store import Store
from classmill.textfiles import spreadsheet_text

REJECTED_KEY = "discovery/rejected.csv"
_BATCH = 25

Tell = Callable[[str], None]


@dataclass
class Findings:
    kept: list[Entry] = field(default_factory=list)
    rejected: list[Verdict] = field(default_factory=list)
    gaps: list[dict[str, str]] = field(default_factory=list)  # queries that were not listed whole

    @property
    def reasons(self) -> dict[str, int]:
        return dict(Counter(str(one["reason"]) for one in self.rejected).most_common())

    def rejected_csv(self) -> str:
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(["source", "github_id", "reason", "detail"])
        for one in self.rejected:
            name, github_id = spreadsheet_text(one["name"]), one["metadata"]["github_id"]
            writer.writerow([name, github_id, one["reason"], one["detail"]])
        return out.getvalue()


class Finder:
    def __init__(
        self,
        search: Search,
        store: Store,
        settings: Settings,
        tell: Tell,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.search = search
        self.store = store
        self._tell = tell
        self._client = Client(settings, tell, sleep)
        self._checkpoints = Checkpoints(store, [self._client.api_url, search.as_json()])
        self._findings = Findings()
        self._seen: set[int] = set()

    def find(self, only_new: bool = False) -> Findings:
        """With `only_new`, stored repositories are not vetted again, and removed ones stay out."""
        known = {}
        if only_new:
            manifest = self.store.manifest()
            stored = (one["metadata"] for one in manifest["repositories"].values())
            known = {
                metadata["github_id"]: metadata for metadata in stored if "github_id" in metadata
            }
            self._seen.update(manifest.get("removed_github_ids", ()))
        if self._checkpoints.is_resumed:
            self._tell("Going on from where this search stopped.")
        started = self._checkpoints.recall("started", lambda: dates.now().isoformat())
        try:
            with self._client:
                for domain in tuple(self.search.domains) or (None,):
                    self._search_domain(domain, datetime.fromisoformat(started), known)
        except GitHubError as error:
            raise GitHubError(
                f"{error} The same search will go on from where it stopped."
            ) from None
        return self._findings

    def finish(self) -> None:
        """Save the search for `--discover`. Call this once the findings are safe."""
        self.store.backend.write(REJECTED_KEY, self._findings.rejected_csv().encode())
        self.store.commit(lambda manifest: manifest.update({"search": self.search.as_json()}))
        self._checkpoints.clear()

    def _search_domain(
        self, domain: str | None, now: datetime, known: dict[int, dict[str, object]]
    ) -> None:
        findings, limit = self._findings, self.search.limit
        full_at = None if limit is None else len(findings.kept) + limit
        for batch in self._batches(domain, now):
            new = [one for one in batch if one["metadata"]["github_id"] not in known]
            step = [one["node_id"] for one in new]
            verdicts = iter(
                self._checkpoints.recall(step, partial(vet, self._client, new, self.search))
                if new
                else ()
            )
            for one in batch:
                self._seen.add(github_id := one["metadata"]["github_id"])
                if github_id in known:
                    findings.kept.append(_entry(one["name"], known[github_id] | one["metadata"]))
                elif (verdict := next(verdicts))["reason"] is None:
                    added = {"domain": domain, "min_comment_ratio": self.search.min_comment_ratio}
                    findings.kept.append(_entry(verdict["name"], verdict["metadata"] | added))
                else:
                    findings.rejected.append(verdict)
                if len(findings.kept) == full_at:
                    return
            where = f" ({domain})" if domain else ""
            self._tell(f"{len(findings.kept):,} kept, {len(findings.rejected):,} rejected{where}")

    def _batches(self, domain: str | None, now: datetime) -> Iterator[list[Candidate]]:
        created = self.search.created_range(now)
        for query in self.search.queries(domain):
            for piece in pieces_of(self._client, self._checkpoints, query, *created):
                if piece["gap"] is not None:
                    self._findings.gaps.append({"query": piece["query"], "error": piece["gap"]})
                new = [
                    c for c in piece["candidates"] if c["metadata"]["github_id"] not in self._seen
                ]
                for start in range(0, len(new), _BATCH):
                    yield new[start : start + _BATCH]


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
