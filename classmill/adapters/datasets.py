"""A benchmark's prompts as rows, and a split of them that shares no repository."""

from collections.abc import Sequence

from classmill.core.errors import UsageError
from classmill.generation.strategies import whole_prompt
from classmill.llm.prompting import Prompts
from classmill.problems.problem import Problem
from classmill.release.splits import lot_of
from classmill.store.results import Row

_SPLITS = ("train", "test")


def _repositories(problem: Problem) -> list[str]:
    """One that is from none stands alone."""
    return [name.lower() for name in problem.repositories or [problem.task_id]]


def split_of(problems: Sequence[Problem], split: str | None, test_share: float) -> list[Problem]:
    """By a hash of a repository's name, so that it keeps its side as a benchmark grows.

    A composed problem with a repository on each side is in neither.
    """
    if split is None:
        return list(problems)
    if split not in _SPLITS or not 0 < test_share < 1:
        raise UsageError('The split is "train" or "test", and test_share is between 0 and 1.')
    lots = {name: lot_of("split", name) / 2**64 for one in problems for name in _repositories(one)}
    if len(lots) < 2:
        raise UsageError("All problems are from one repository, so they cannot be split by it.")
    # Neither side is left empty.
    lowest, *_, highest = sorted(lots.values())
    tested = {name for name, lot in lots.items() if lot == lowest or lot < min(test_share, highest)}
    return [
        p for p in problems if {name in tested for name in _repositories(p)} == {split == "test"}
    ]


def rows_of(problems: Sequence[Problem], docs: str, context: str, tokens: int) -> list[Row]:
    prompts = Prompts()
    return [
        {
            "task_id": one.task_id,
            "prompt": whole_prompt(one, tokens, prompts, docs, context),
            "repository_name": one.provenance.repository_name,
        }
        for one in problems
    ]
