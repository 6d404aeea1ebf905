"""Decide which classes are copies: of a reference, of older code, or of each other."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import polars as pl

from classmill.release.similar import SimilarityIndex, TokenSets
from classmill.release.tokens import MIN_TOKENS


class Match(NamedTuple):
    row: int
    similarity: float | None  # None for the same code

    @property
    def reason(self) -> str:
        return "duplicate" if self.similarity is None else "near_duplicate"


class Copies:
    """Rows are in order of age, so the lowest match is the earliest copy."""

    def __init__(self, classes: pl.DataFrame) -> None:
        self.sets = TokenSets(classes["tokens"])
        self.keys: list[int] = classes["copy_key"].to_list()
        is_large = pl.col("tokens").list.len() >= MIN_TOKENS
        shapes = classes.select(pl.when(is_large).then(pl.col("fingerprint").hash())).to_series()
        self.shapes: list[int | None] = shapes.to_list()


class Lookup:
    """Some of the rows, to look others up in."""

    def __init__(self, copies: Copies, rows: Iterable[int] = ()) -> None:
        self._copies = copies
        self._index = SimilarityIndex(copies.sets)
        self._by_key: dict[int, int] = {}
        self._by_shape: dict[int | None, list[int]] = {}
        self._indexed: set[int] = set()
        for row in rows:
            self.add(row)

    def add(self, row: int) -> None:
        copies = self._copies
        if self._by_key.setdefault(copies.keys[row], row) == row and copies.shapes[row] is not None:
            self._by_shape.setdefault(copies.shapes[row], []).append(row)
        # A thousand forks of one class are one entry, or each would be compared with all.
        if (tokens := hash(copies.sets.of(row).tobytes())) not in self._indexed:
            self._indexed.add(tokens)
            self._index.add(row)

    def copies_of(self, row: int) -> Iterator[Match]:
        if (same := self._by_key.get(self._copies.keys[row])) is not None:
            yield Match(same, None)
        yield from (Match(*found) for found in self._index.matches(row))

    def relatives_of(self, row: int) -> Iterator[Match]:
        """Those, and the same code under another name and other docstrings.

        That is too little to be dropped as a duplicate, but it is not new code either.
        """
        yield from self.copies_of(row)
        yield from (Match(same, None) for same in self._by_shape.get(self._copies.shapes[row], ()))


def find_duplicates(copies: Copies, rows: list[int]) -> tuple[dict[int, Match], Lookup]:
    """Each is compared with the survivors alone, so its match is a class that the release holds."""
    survivors, dropped = Lookup(copies), {}
    for row in rows:
        if match := next(survivors.copies_of(row), None):
            dropped[row] = match
        else:
            survivors.add(row)
    return dropped, survivors


def backdate(
    survivors: Lookup,
    first_seen: list[datetime | None],
    absent_at: list[list[datetime | None]],
    rows: Iterable[int],
) -> None:
    """Give each survivor the earliest dates of its copies among the rows. Null is the earliest."""
    own_first_seen, own_absent_at = first_seen.copy(), [dates.copy() for dates in absent_at]
    for row in rows:
        for kept, _ in survivors.relatives_of(row):
            seen = first_seen[kept], own_first_seen[row]
            first_seen[kept] = min(filter(None, seen), default=None)
            for dates, own in zip(absent_at, own_absent_at, strict=True):
                known, after = dates[kept], own[row]
                dates[kept] = min(known, after) if known and after else None
