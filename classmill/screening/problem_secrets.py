"""Find the problems that hold a secret, in any text that a store keeps of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from classmill.core.textfiles import encodable
from classmill.problems.formats.classeval import record_of
from classmill.problems.problem import Problem
from classmill.screening.secrets import secret_kinds


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _texts(one)


def secrets_in(problems: Sequence[Problem]) -> list[str | None]:
    """The kind of a secret in each, if it has one."""
    texts = [encodable("\n".join(_texts(record_of(problem)))) for problem in problems]
    return secret_kinds(pl.Series(texts, dtype=pl.String))
