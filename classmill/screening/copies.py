"""Decide which classes are copies: of a reference, of older code, or of each other."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import polars as pl

from classmill.screening.similar import SimilarityIndex, TokenSets
from classmill.screening.tokens import MIN_TOKENS

_Dates = tuple[datetime | None, list[datetime | None]]  # first seen, and last absent by each rule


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
        self.copies = copies
        self._index = SimilarityIndex(copies.sets)
        self._by_key: dict[int, int] = {}
        self.by_shape: dict[int | None, list[int]] = {}
        self._indexed: set[int] = set()
        for row in rows:
            self.add(row)

    def add(self, row: int) -> None:
        copies = self.copies
        if self._by_key.setdefault(copies.keys[row], row) == row and copies.shapes[row] is not None:
            self.by_shape.setdefault(copies.shapes[row], []).append(row)
        # A thousand forks of one class are one entry, or each would be compared with all.
        if (tokens := hash(copies.sets.of(row).tobytes())) not in self._indexed:
            self._indexed.add(tokens)
            self._index.add(row)

    def copies_of(self, row: int) -> Iterator[Match]:
        if (same := self._by_key.get(self.copies.keys[row])) is not None:
            yield Match(same, None)
        yield from (Match(*found) for found in self._index.matches(row))

    def relatives_of(self, row: int) -> Iterator[Match]:
        """The row's copies, and the same code under another name and other docstrings.

        That is too little to be dropped as a duplicate, but it is not new code either.
        """
        yield from self.copies_of(row)
        yield from (Match(same, None) for same in self.by_shape.get(self.copies.shapes[row], ()))


def find_duplicates(copies: Copies, rows: list[int]) -> tuple[dict[int, Match], Lookup]:
    """The dropped rows, each with the survivor that it matches, and the survivors."""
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
    own = {row: (first_seen[row], [dates[row] for dates in absent_at]) for row in rows}

    def give(kept: int, copy: _Dates) -> None:
        so_far = first_seen[kept], [dates[kept] for dates in absent_at]
        first_seen[kept], earliest = _earliest(so_far, copy)
        for dates, date in zip(absent_at, earliest, strict=True):
            dates[kept] = date

    by_shape: dict[int, _Dates] = {}
    for row, dates in own.items():
        for kept, _ in survivors.copies_of(row):
            give(kept, dates)
        if (shape := survivors.copies.shapes[row]) is not None:
            by_shape[shape] = _earliest(by_shape.get(shape, dates), dates)
    for shape, dates in by_shape.items():
        for kept in survivors.by_shape.get(shape, ()):
            give(kept, dates)


def _earliest(one: _Dates, other: _Dates) -> _Dates:
    absent = zip(one[1], other[1], strict=True)
    seen = min(filter(None, (one[0], other[0])), default=None)
    return seen, [min(first, second) if first and second else None for first, second in absent]
