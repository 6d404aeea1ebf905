"""What `bench mine` was asked for."""

from dataclasses import dataclass
from typing import Any

from classmill.core.errors import UsageError
from classmill.core.settings import MIN_CASES, Settings
from classmill.llm.models import Model
from classmill.making.job import BenchmarkOptions

SOURCES = ("repository", "variations", "pynguin")
PYNGUIN_ADVICE = (
    'Pynguin is an extra. In classmill\'s folder, run: pip install ".[pynguin]". '
    "Or set tools_python to a Python that has it."
)


def choose_sources(asked: str | None) -> tuple[str, ...] | None:
    if asked is None:
        return None
    names = [] if asked.strip() == "none" else asked.replace(",", " ").split()
    if unknown := [name for name in names if name not in SOURCES]:
        raise UsageError(f"--tests: {unknown[0]!r} is not one of {', '.join(SOURCES)}, or none.")
    return tuple(name for name in SOURCES if name in names)


@dataclass(frozen=True)
class MiningOptions(BenchmarkOptions):
    per_repository: int | None
    sources: tuple[str, ...] | None  # None for all that are installed
    model: Model | None
    rounds: int
    in_project: bool
    allow_underspecified: bool = False
    describer: Model | None = None
    solver: Model | None = None

    def __post_init__(self) -> None:
        if self.in_project and (self.paper or self.model or self.sources is not None):
            raise UsageError(
                "--in-project uses the project's tests. Leave out --paper, --model and --tests."
            )
        if self.paper and (self.model or self.sources is not None):
            raise UsageError(
                "--paper takes its tests from Pynguin alone. Leave out --model and --tests."
            )
        if self.paper and (self.describer or self.solver):
            raise UsageError(
                "--paper shows the paper's skeleton. Leave out --describe and --solver."
            )
        if self.sources == () and self.model is None:
            raise UsageError("--tests none leaves no source of tests. Add --model.")

    @property
    def models(self) -> list[Model]:
        return [one for one in (self.model, self.describer, self.solver) if one]

    @property
    def most_of_a_repository(self) -> int:
        return self.per_repository or max(5, -(-self.count // 10))

    def asked(self, settings: Settings) -> dict[str, Any]:
        shared = {**self.choice.asked(), **settings.gates, "per_repository": self.per_repository}
        helpers = {"describe": self.describer, "solver": self.solver}
        later: dict[str, Any] = {
            role: one and [one.name, one.base_url, self.rounds, *filter(None, [one.extra_body])]
            for role, one in helpers.items()
        }
        later |= {"allow_underspecified": self.allow_underspecified}
        # A benchmark from before one of these was there was made without it.
        shared |= {name: value for name, value in later.items() if value}
        shared |= {} if settings.min_cases == MIN_CASES else {"min_cases": settings.min_cases}
        if self.in_project:
            return shared | {"in_project": True}
        return shared | {
            "tests": self.sources,
            "paper": self.paper,
            "model": self.model and [self.model.name, self.model.base_url, self.rounds],
            "third_party": bool(settings.python or settings.image),
        }
