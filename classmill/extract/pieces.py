"""The pieces of some code, by which it is found again after it is edited, split, merged or moved.

A piece is the fewest statements in a row that say something which is no common idiom. One starts
at each statement. Where those that follow say too little, it is that one, with its function's name.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple, Self, TypeVar

from classmill.extract.statement_tokens import Block, blocks_of, definitions_in, key_of

MOST_OLD = 0.3  # the share of a new class that may have stood before
_ENOUGH, _MOST_STATEMENTS, _LONG_TEXT = 11, 8, 20
_COMMON = frozenset(
    f"{name}("
    for name in (
        "abs add all any append bool bytes callable cast clear copy debug decode dict encode "
        "endswith enumerate extend field float format get getattr hasattr hash info init__ insert "
        "int isinstance items iter join keys len list lower map max min next pop print range "
        "remove replace repr reversed set setattr setdefault sorted split startswith str strip sum "
        "super tuple type update upper values warning zip AttributeError Exception IndexError "
        "KeyError NotImplementedError RuntimeError TypeError ValueError"
    ).split()
)

_Label = TypeVar("_Label")


class Piece(NamedTuple):
    key: int
    start: int  # the statements that it covers
    end: int
    is_telling: bool


class _Weights(dict[str, int]):
    """How much a token says."""

    def __missing__(self, token: str) -> int:
        if token[0] == "'":
            return 6 if len(token) > _LONG_TEXT else 3 if len(token) > 2 else 1
        is_rare = token[-1] == "(" or token[0] == "." or token[0].isdigit()
        self[token] = 3 if is_rare and len(token) > 1 and token not in _COMMON else 1
        return self[token]


_weight = _Weights().__getitem__


def _spans(block: Block) -> Iterator[tuple[int, int, bool]]:
    """For each statement in turn, its piece's key and end, and whether that is telling."""
    statements = block.statements
    tokens = [text.split() for text in statements]
    for start, statement in enumerate(statements):
        seen: set[str] = set()
        for end, more in enumerate(tokens[start : start + _MOST_STATEMENTS], start + 1):
            seen.update(more)
            if sum(map(_weight, seen)) >= _ENOUGH:
                yield key_of("".join(statements[start:end])), end, True
                break
        else:
            yield key_of(block.name + statement), start + 1, False


def keys_in(definitions: Iterable[str]) -> set[int]:
    blocks = (block for definition in definitions for block in blocks_of(definition))
    return {span[0] for block in blocks for span in _spans(block)}


def keys_of(code: str) -> set[int]:
    return keys_in(definitions_in(code))


class Pieces:
    """Of one class. A share of it is a share of the tokens of its statements."""

    def __init__(self, code: str) -> None:
        self.sizes: list[int] = []
        self.pieces: list[Piece] = []
        idioms: list[Piece] = []
        for block in (one for text in definitions_in(code) for one in blocks_of(text)):
            first = len(self.sizes)
            for start, (key, end, is_telling) in enumerate(_spans(block)):
                piece = Piece(key, first + start, first + end, is_telling)
                # Every class has a short `__len__` or `__init__` like that of another.
                is_idiom = block.name.startswith("__") and not piece.is_telling
                (idioms if is_idiom else self.pieces).append(piece)
            self.sizes += (text.count(" ") for text in block.statements)
        self.pieces = self.pieces or idioms
        self._size = self._size_of(self.pieces)

    def _size_of(self, pieces: Iterable[Piece]) -> int:
        return sum(self.sizes[n] for n in {n for one in pieces for n in range(one.start, one.end)})

    def telling(self) -> Self:
        """Between unrelated projects, a short method with a usual name is no sign of a copy."""
        self.pieces = [piece for piece in self.pieces if piece.is_telling]
        return self

    def share_in(self, keys: Container[int]) -> float:
        found = (piece for piece in self.pieces if piece.key in keys)
        return self._size_of(found) / self._size if self._size else 0.0

    def shares_by(self, labels: Mapping[int, _Label]) -> list[tuple[_Label, float]]:
        """The share under each label, in their order. A statement has the least of its pieces'."""
        least: dict[int, _Label] = {}
        known = sorted((labels[one.key], one) for one in self.pieces if one.key in labels)
        for label, piece in known:
            for number in range(piece.start, piece.end):
                least.setdefault(number, label)
        sizes = Counter[_Label]()
        for number, label in least.items():
            sizes[label] += self.sizes[number]
        return [(label, size / self._size) for label, size in sizes.items()]
