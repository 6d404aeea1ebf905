"""What `bench compose` was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.llm.models import Model
from classmill.making.job import BenchmarkOptions

JUDGES = 3
_PAPERS_SHARE_WITHIN = 67 / 300


class Roles(NamedTuple):
    fuser: Model
    tester: Model
    solver: Model
    judges: tuple[Model, ...]
    labeller: Model | None

    @property
    def models(self) -> list[Model]:
        return [self.fuser, self.tester, self.solver, *self.judges, *filter(None, [self.labeller])]

    def names(self) -> dict[str, Any]:
        found: dict[str, Any] = {"fuse": self.fuser.name, "tests": self.tester.name}
        found |= {"solve": self.solver.name, "judges": [judge.name for judge in self.judges]}
        return found | {"label": self.labeller and self.labeller.name}


def choose_roles(
    settings: Settings,
    model: str | None,
    judges: Sequence[str],
    tester: str | None,
    solver: str | None,
    labeller: str | None,
) -> Roles:
    from classmill.llm.endpoint import open_endpoint

    if model is None or len(judges) not in (1, JUDGES):
        raise UsageError(
            "Give --model, and --judge three times, or once for all three. --dry-run needs neither."
        )
    opened = cache(lambda given: open_endpoint(given, settings))
    return Roles(
        opened(model),
        opened(tester or model),
        opened(solver or model),
        tuple(map(opened, list(judges) * (JUDGES // len(judges)))),
        opened(labeller) if labeller else None,
    )


@dataclass(frozen=True)
class CompositionOptions(BenchmarkOptions):
    roles: Roles | None  # None for a dry run
    within: float | None
    most_pairs: int | None
    repairs: int
    require_blind_solution: bool

    def __post_init__(self) -> None:
        if self.paper and self.require_blind_solution:
            raise UsageError("--paper has no blind solution. Leave one of the two flags out.")

    @property
    def quotas(self) -> dict[str, int]:
        within = round(self.count * (_PAPERS_SHARE_WITHIN if self.within is None else self.within))
        return {"within": within, "across": self.count - within}

    def asked(self, settings: Settings) -> dict[str, Any]:
        return {
            **self.choice.asked(),
            **settings.gates,
            "models": self.roles and self.roles.names(),
            "share_within": self.within,
            "repairs": self.repairs,
            "require_blind_solution": self.require_blind_solution,
            "paper": self.paper,
        }
