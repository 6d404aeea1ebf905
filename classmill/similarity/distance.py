"""The edit distance between two ordered trees, by Zhang and Shasha's algorithm."""

from typing import NamedTuple

import numba
import numpy as np


class Tree(NamedTuple):
    """A tree, as its nodes in preorder."""

    labels: list[str]
    sizes: list[int]  # of the subtree at each


class _Layout(NamedTuple):
    order: np.ndarray  # the preorder number of each node, in postorder
    leftmost: np.ndarray  # the first node of each one's subtree
    keyroots: np.ndarray
    cost: int


def _layouts(tree: Tree) -> list[_Layout]:
    """The tree as it is and mirrored. The distance is the same for both, but not the work."""
    sizes = np.array(tree.sizes, np.int32)
    numbers = np.arange(len(sizes), dtype=np.int32)
    layouts = []
    for order in (np.lexsort((-numbers, numbers + sizes)), numbers[::-1]):
        leftmost = numbers - sizes[order] + 1
        last_of_each = np.unique(leftmost[::-1], return_index=True)[1]
        keyroots = np.sort(len(sizes) - 1 - last_of_each).astype(np.int32)
        layouts.append(_Layout(order, leftmost, keyroots, int(sizes[order][keyroots].sum())))
    return layouts


def edit_distance(first: Tree, second: Tree, most_steps: int) -> int | None:
    """Each insertion, deletion and change of label costs 1. None if it takes too many steps."""
    pairs = zip(_layouts(first), _layouts(second), strict=True)
    one, other = min(pairs, key=lambda pair: pair[0].cost * pair[1].cost)
    if one.cost * other.cost > most_steps:
        return None
    codes: dict[str, int] = {}
    a, b = (
        np.array([codes.setdefault(label, len(codes)) for label in tree.labels], np.int32)
        for tree in (first, second)
    )
    return int(
        _distance(
            a[one.order], one.leftmost, one.keyroots, b[other.order], other.leftmost, other.keyroots
        )
    )


@numba.njit(cache=True, nogil=True)
def _distance(
    a: np.ndarray,
    a_left: np.ndarray,
    a_roots: np.ndarray,
    b: np.ndarray,
    b_left: np.ndarray,
    b_roots: np.ndarray,
) -> int:
    trees = np.zeros((len(a), len(b)), np.int32)
    forests = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    forests[:, 0] = np.arange(len(a) + 1)
    forests[0, :] = np.arange(len(b) + 1)
    for a_root in a_roots:
        a_first = a_left[a_root]
        for b_root in b_roots:
            b_first = b_left[b_root]
            for i in range(a_first, a_root + 1):
                row, before = i - a_first + 1, a_left[i] - a_first
                best = row
                for j in range(b_first, b_root + 1):
                    column, skipped = j - b_first + 1, b_left[j] - b_first
                    best = min(best, forests[row - 1, column]) + 1
                    if before == 0 and skipped == 0:
                        best = min(best, forests[row - 1, column - 1] + (a[i] != b[j]))
                        trees[i, j] = best
                    else:
                        best = min(best, forests[before, skipped] + trees[i, j])
                    forests[row, column] = best
    return int(trees[-1, -1])
