"""What a store holds, and what a run did to it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from classmill.corpus.jobs import BuildOutcome
from classmill.sources.spec import name_key
from classmill.store.manifest import (
    Repository,
    all_files,
    has_too_few_comments,
    status_of,
)
from classmill.store.releases import release_names
from classmill.store.schema import TIERS
from classmill.store.store import Store


def contents(repositories: Iterable[Repository]) -> dict[str, Any]:
    tiers = Counter(dict.fromkeys(TIERS, 0))
    excluded: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    count = files = 0
    for repository in repositories:
        if (shard := repository["shard"]) is None:
            continue
        count += 1
        files += shard["python_files"]
        excluded.update(shard["excluded"])
        skipped.update(shard["skipped"])
        if has_too_few_comments(repository):
            excluded["low_comment_ratio"] += sum(shard["tiers"].values())
        else:
            tiers.update(shard["tiers"])
    return {
        "repositories": count,
        "python_files": files,
        "classes": tiers.total(),
        "all_classes": tiers.total() + excluded.total(),
        "tiers": dict(tiers),
        "excluded": dict(sorted(excluded.items())),
        "skipped_files": dict(sorted(skipped.items())),
    }


@dataclass(frozen=True)
class BuildSummary:
    """What `build` and `refresh` print with `--json`. `docs/commands.md` describes each field."""

    store: str
    flow_run_id: str | None
    # What the store now holds for the sources of this run.
    repositories: int
    python_files: int
    classes: int
    all_classes: int
    tiers: dict[str, int]
    excluded: dict[str, int]
    skipped_files: dict[str, int]
    # What happened to each source.
    added: int
    changed: int
    unchanged: int
    not_updated: int
    failed: int
    empty: int
    failures: list[dict[str, str]]
    files_extracted: int
    classes_added: int
    classes_changed: int
    classes_removed: int
    damaged_files: list[str]

    @property
    def nothing_succeeded(self) -> bool:
        return self.failed > 0 and not self.added + self.changed + self.unchanged + self.not_updated


def summarise(
    store: Store, flow_run_id: str | None, outcomes: list[BuildOutcome], damaged: list[str]
) -> BuildSummary:
    manifest = store.manifest()
    names = {outcome.repository["name"] for outcome in outcomes if outcome.repository}
    stored = list(filter(None, [manifest["repositories"].get(name_key(name)) for name in names]))
    actions = Counter(outcome.action for outcome in outcomes)
    failures = sorted((one.name, one.error) for one in outcomes if one.error is not None)
    return BuildSummary(
        store=store.location,
        flow_run_id=flow_run_id,
        **contents(stored),
        added=actions["added"],
        changed=actions["changed"],
        unchanged=actions["unchanged"],
        not_updated=actions["not_updated"],
        failed=actions["failed"],
        empty=sum(status_of(repository) == "empty" for repository in stored),
        failures=[{"source": name, "error": error} for name, error in failures],
        files_extracted=sum(outcome.files_extracted for outcome in outcomes),
        classes_added=sum(outcome.classes_added for outcome in outcomes),
        classes_changed=sum(outcome.classes_changed for outcome in outcomes),
        classes_removed=sum(outcome.classes_removed for outcome in outcomes),
        damaged_files=damaged,
    )


def store_status(store: Store) -> dict[str, Any]:
    manifest = store.manifest()
    repositories = [one for _, one in sorted(manifest["repositories"].items())]
    statuses = Counter(map(status_of, repositories))
    damaged = {file["key"] for file in store.damaged(list(all_files(manifest)))}
    if damaged:  # unless a refresh and `gc` replaced them while we looked
        damaged &= {file["key"] for file in all_files(store.manifest())}
    return {
        "store": store.location,
        "format_version": manifest["format_version"],
        "bytes": sum(file["size"] for file in all_files(manifest)),
        **contents(repositories),
        "statuses": {name: statuses[name] for name in ("ok", "empty", "failed")},
        "failures": [
            {"source": r["name"], "error": r["error"]} for r in repositories if r["error"]
        ],
        "damaged_files": sorted(damaged),
        "releases": release_names(store),
        "benchmarks": sorted(manifest.get("benchmarks", {})),
        "runs": list(manifest.get("runs", {})),
    }
