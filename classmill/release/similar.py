"""Find every pair of token sets whose Jaccard similarity reaches the threshold.

This is prefix filtering, so it is exact. With tokens in order of rarity, two sets that share enough
must share some of their first few, and only those are indexed.
"""

from array import array
from collections.abc import Iterator

import numpy as np
import polars as pl

THRESHOLD_PERCENT = 85
# Indexing this many more tokens lets us demand as many more in common, before comparing in full.
_EXTRA = 2


class TokenSets:
    """The sets of all classes, in one array, each with its rarest token first."""

    def __init__(self, tokens: pl.Series) -> None:
        sizes = tokens.list.len().to_numpy().astype(np.int64)
        flat = tokens.explode().drop_nulls().to_numpy()
        distinct, counts = np.unique(flat, return_counts=True)
        ranks = np.empty(len(distinct), np.int32)
        ranks[np.argsort(counts, kind="stable")] = np.arange(len(distinct), dtype=np.int32)
        self.flat = ranks[np.searchsorted(distinct, flat)]
        self.sizes = sizes
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.first_shared = int((counts == 1).sum())  # lower ranks occur once, and match nothing
        self.is_marked = np.zeros(len(distinct), bool)
        for row in range(len(sizes)):
            self.of(row).sort()

    def of(self, row: int) -> np.ndarray:
        return self.flat[self.starts[row] : self.starts[row + 1]]

    def prefix(self, row: int) -> list[int]:
        may_miss = int(self.sizes[row]) * (100 - THRESHOLD_PERCENT) // 100
        first: list[int] = self.of(row)[: may_miss + 1 + _EXTRA].tolist()
        shared = [token for token in first if token >= self.first_shared]
        return shared if len(shared) > _EXTRA else []


class SimilarityIndex:
    def __init__(self, sets: TokenSets) -> None:
        self.sets = sets
        self._rows: dict[int, array[int]] = {}

    def add(self, row: int) -> None:
        for token in self.sets.prefix(row):
            self._rows.setdefault(token, array("i")).append(row)

    def matches(self, row: int) -> Iterator[tuple[int, float]]:
        """The added rows that are similar to this one, lowest first, with their similarity."""
        sets = self.sets
        lists = [self._rows[token] for token in sets.prefix(row) if token in self._rows]
        if len(lists) <= _EXTRA:
            return
        rows, shared = np.unique(np.frombuffer(b"".join(lists), np.intc), return_counts=True)
        size, sizes = sets.sizes[row], sets.sizes[rows]
        may_fit = 100 * np.minimum(size, sizes) >= THRESHOLD_PERCENT * np.maximum(size, sizes)
        rows = rows[(shared > _EXTRA) & may_fit]
        if not len(rows):
            return
        sizes = sets.sizes[rows]
        offsets = np.cumsum(sizes) - sizes
        positions = np.repeat(sets.starts[rows] - offsets, sizes) + np.arange(sizes.sum())
        sets.is_marked[sets.of(row)] = True
        common = np.add.reduceat(sets.is_marked[sets.flat[positions]], offsets, dtype=np.int64)
        sets.is_marked[sets.of(row)] = False
        union = size + sizes - common
        is_similar = 100 * common >= THRESHOLD_PERCENT * union
        yield from zip(
            rows[is_similar].tolist(), (common / union)[is_similar].tolist(), strict=True
        )
