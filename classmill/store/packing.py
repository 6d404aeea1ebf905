"""Compact shards into packs: a query over thousands of small files spends its time opening them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import polars as pl

from classmill.core.errors import DamagedFileError
from classmill.store.frames import read_table, to_parquet
from classmill.store.manifest import Manifest, Pack, Shard, shards_of, unpacked_shards
from classmill.store.schema import SHARD_TABLES
from classmill.store.store import Store, new_id

# Small enough that a refresh of a few repositories rewrites a small share of a large store.
_PACK_BYTES = 8 * 2**20
_PACK_SHARDS = 40
_SMALL_PACKS_TOLERATED = 8


def compact(store: Store, only_full_packs: bool = False) -> None:
    """Pack the shards that no pack holds. The caller holds a writer's lease."""
    manifest = store.manifest()
    shards = {shard["id"]: shard for shard in shards_of(manifest)}
    # A shard that would fill half a pack gains nothing from being copied into one.
    loose = [shard for shard in unpacked_shards(manifest) if _fill([shard]) < 0.5]
    small = [p for p in manifest["packs"] if _fill([shards[id_] for id_ in p["shards"]]) < 0.5]
    if not loose or only_full_packs or len(small) < _SMALL_PACKS_TOLERATED:
        small = []
    loose += [shards[id_] for pack in small for id_ in pack["shards"]]
    packs = []
    for group in _groups(loose):
        if len(group) > 1 and (_fill(group) >= 1 or not only_full_packs):
            with suppress(DamagedFileError):  # queries name that shard, and a refresh rebuilds it
                packs.append(_write_pack(store, group))
    if packs:
        store.commit(partial(_add_packs, packs, small))


def _fill(shards: list[Shard]) -> float:
    size = sum(file["size"] for shard in shards for file in shard["files"].values())
    return max(size / _PACK_BYTES, len(shards) / _PACK_SHARDS)


def _groups(shards: list[Shard]) -> Iterator[list[Shard]]:
    group: list[Shard] = []
    for shard in shards:
        if shard["files"].keys() & SHARD_TABLES:
            group.append(shard)
        if _fill(group) >= 1:
            yield group
            group = []
    yield group


def _write_pack(store: Store, shards: list[Shard]) -> Pack:
    pack: Pack = {"shards": [shard["id"] for shard in shards], "files": {}}
    name = new_id()
    for table, declared in SHARD_TABLES.items():
        files = [shard["files"][table] for shard in shards if table in shard["files"]]
        if files:
            frame = pl.concat([read_table(store.get(one), declared) for one in files], rechunk=True)
            pack["files"][table] = store.put(f"packs/{name}.{table}.parquet", to_parquet(frame))
    return pack


def _add_packs(packs: list[Pack], replaced: list[Pack], manifest: Manifest) -> None:
    kept = [pack for pack in manifest["packs"] if pack not in replaced]
    # Another writer may have packed some of the same shards. No row may be read twice.
    packed = {shard for pack in kept for shard in pack["shards"]}
    manifest["packs"] = kept + [pack for pack in packs if packed.isdisjoint(pack["shards"])]
