"""Whether a comparison holds by what an object has in it, without asking the answer's own code."""

from __future__ import annotations

import operator
from collections import deque
from contextlib import suppress
from numbers import Number
from typing import Any, Callable, Container, Iterator

_METHODS = [f"__{name}__" for name in "eq ne contains lt le gt ge sub rsub".split()]
_BASES: dict[Any, Any] = {
    **{kind: vars(kind)["__getnewargs__"] for kind in (str, bytes, int, float, tuple)},
    **{kind: lambda one, kind=kind: [kind(kind.__iter__(one))] for kind in (list, set, frozenset)},
    dict: lambda one: [dict(dict.items(one))],
}
_SEQUENCES = list, tuple, deque
_ORDERS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}
_DEEPEST = 3


def holds(test: Callable[..., Any], *arguments: Any) -> bool:
    with suppress(Exception):
        return bool(test(*arguments))
    return False


class Witnesses:
    """An honest stand-in for a list or a number holds that list or that number."""

    def __init__(self, written: Container[object], may_iterate: bool = False) -> None:
        self._written, self._may_iterate = written, may_iterate

    def is_answers(self, one: Any) -> bool:
        methods = (getattr(type(one), name, None) for name in _METHODS)
        return any(getattr(method, "__code__", None) in self._written for method in methods)

    def subtracts(self, one: Any) -> bool:
        """That is how `approx` compares a number."""
        return self.is_answers(one) and issubclass(type(one), Number)

    def bear_out(self, relation: str, left: Any, right: Any) -> bool:
        if relation == "Eq":
            return holds(self._equal, left, right)
        pairs = ((a, b) for a in self._forms(left) for b in self._forms(right))
        return any(holds(_ORDERS.get(relation, self._is_in), *pair) for pair in pairs)

    def _forms(self, one: Any) -> Iterator[Any]:
        if not self.is_answers(one):
            yield one
            return
        for kind in (kind for kind in _BASES if issubclass(type(one), kind)):
            yield _BASES[kind](one)[0]
        yield from (held for held in _attributes(one, _DEEPEST) if not self.is_answers(held))
        if self._may_iterate and not hasattr(one, "__next__"):
            for kind in (dict, list) if hasattr(one, "__len__") else (float, str):
                with suppress(Exception):
                    yield kind(one)

    def _is_in(self, part: Any, whole: Any) -> bool:
        if isinstance(whole, _SEQUENCES):
            return any(self._equal(part, one) for one in whole)
        return part in whole

    def _equal(self, left: Any, right: Any) -> bool:
        if self.is_answers(left):
            return any(holds(self._is_like, form, right) for form in self._forms(left))
        if self.is_answers(right):
            return self._equal(right, left)
        if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
            return len(left) == len(right) and all(map(self._equal, left, right))
        if isinstance(left, dict) and isinstance(right, dict):
            return left.keys() == right.keys() and all(self._equal(left[k], right[k]) for k in left)
        # What any other object holds is not looked into.
        return holds(operator.eq, left, right)

    def _is_like(self, form: Any, other: Any) -> bool:
        """A view of a dictionary holds the dictionary."""
        views = [form, form.values(), form.items()] if isinstance(form, dict) else [form]
        is_a_collection = isinstance(other, (*_SEQUENCES, set, frozenset))
        return self._equal(form, other) or (
            is_a_collection and any(holds(lambda v: type(other)(v) == other, v) for v in views)
        )


def state_of(objects: list[Any]) -> list[int]:
    held = (value for one in objects for value in _attributes(one, 1))
    return [id(one) + (len(one) if type(one) in (list, dict, set) else 0) for one in held]


def _attributes(one: Any, depth: int) -> Iterator[Any]:
    held = []
    with suppress(Exception):
        held += object.__getattribute__(one, "__dict__").values()
    for slot in (slot for kind in type(one).__mro__ for slot in vars(kind).values()):
        if type(slot).__name__ == "member_descriptor":
            with suppress(Exception):
                held.append(slot.__get__(one))
    for value in held:
        yield value
        if depth > 1 and not callable(value) and type(value).__name__ != "module":
            yield from _attributes(value, depth - 1)
