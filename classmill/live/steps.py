"""What each step of an update gives to the next. Its text is what the Prefect UI shows."""

from typing import TYPE_CHECKING

from msgspec import Struct

from classmill.problems.benchmarks import Derivation
from classmill.problems.ledger import Ledger
from classmill.problems.problem import Problem
from classmill.screening.gate import GateResult
from classmill.store.results import Row

if TYPE_CHECKING:
    from classmill.live.screen import EditionScreen
    from classmill.mining.job import Mining


class Step(Struct):
    text: str

    def __str__(self) -> str:
        return self.text


class Chosen(Step):
    ledger: Ledger
    repositories: list[str]
    warnings: list[str]


class Rechecked(Step):
    checked: int = 0
    retired: list[Row] = []  # `task_id` and `reason`
    warnings: list[str] = []


class Candidates(Step):
    mining: "Mining | None" = None
    screen: "EditionScreen | None" = None


class Gated(Step):
    derivation: Derivation | None  # None while a batch job waits
    problems: list[Problem]
    result: GateResult

    @property
    def may_be_stored(self) -> bool:
        return self.derivation is not None and not self.result.failures


class Scored(Step):
    summary: Row | None = None
