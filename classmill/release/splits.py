"""Give each repository its split, and draw the sample."""

import hashlib
from collections import Counter
from collections.abc import Callable, Container

import polars as pl

from classmill.sources.spec import name_key
from classmill.store.releases import SPLITS, Release
from classmill.store.schema import TIERS

_PERCENT = {"train": 90, "validation": 5, "test": 5}


def lot_of(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:8])


def _by_name(name: str) -> str:
    lot = lot_of(name_key(name)) % 100
    return next(split for split in SPLITS if (lot := lot - _PERCENT[split]) < 0)


def assign_splits(
    sizes: dict[str, int], github_ids: dict[str, int | None], earlier: list[Release]
) -> dict[str, str]:
    """A repository keeps the split that it first had, even under a new name."""
    settled: dict[str | int | None, str] = {}
    for release in reversed(earlier):
        for source in release["sources"] if release["metrics_source"] == "classmill" else ():
            if (split := source["split"]) is not None:
                settled[name_key(source["repository_name"])] = settled[source["github_id"]] = split
    settled.pop(None, None)
    known = {name: settled.get(github_ids[name]) or settled.get(name_key(name)) for name in sizes}
    splits = {name: known[name] or _by_name(name) for name in sizes}

    # Chance would leave most small corpora without some split. A new repository may fill it.
    free = sorted((name for name in sizes if not known[name]), key=lambda name: (sizes[name], name))
    for split in SPLITS:
        members = Counter(splits.values())
        spare = [name for name in free if members[splits[name]] > 1 or split == "train"]
        if not members[split] and spare:
            name = spare[-1 if split == "train" else 0]
            splits[name] = split
            free.remove(name)
    return splits


def draw_sample(
    kept: pl.DataFrame, size: int, seed: int, fitting: Callable[[list[str]], Container[str]]
) -> set[str]:
    """Equal numbers from each tier, so no more than the smallest tier has."""
    tiers = []
    for tier in TIERS:
        ids = sorted(kept.filter(doc_tier=tier)["class_id"], key=lambda one: lot_of(seed, one))
        found: list[str] = []
        while ids and len(found) < size // len(TIERS):
            batch, ids = ids[: 2 * size], ids[2 * size :]
            found += filter(fitting(batch).__contains__, batch)
        tiers.append(found)
    each = min(size // len(TIERS), *map(len, tiers))
    return {one for ids in tiers for one in ids[:each]}
