"""Run trials on a worker of a cluster. An evaluation has no flow, so this is no Prefect task."""

from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from classmill.answers.sheet import Given
from classmill.core.errors import SetupError
from classmill.core.settings import Settings
from classmill.environments.environment import Environments
from classmill.harness.inside.outcomes import Execution
from classmill.harness.kinds import harness_for
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.inside.examiner import Graded
from classmill.scoring.protocols import Strict
from classmill.scoring.trials import Trial
from classmill.store.store import Store


@dataclass
class Tried:
    """What a trial has found."""

    setup_fault: str | None
    reference_fault: str | None
    reference: Execution
    results: list[Graded]  # for each distinct answer
    tests_by_method: dict[str, list[str]] | None = None

    def fill(self, trial: Trial) -> Trial:
        trial.setup_fault, trial.reference_fault = self.setup_fault, self.reference_fault
        trial.reference, trial.tests_by_method = self.reference, self.tests_by_method
        trial.results = dict(zip(dict.fromkeys(trial.answers), self.results, strict=False))
        return trial


class Order(NamedTuple):
    """A trial without its harness."""

    protocol: Strict
    seed: int
    answers: list[Given]
    reorders: bool
    scores_methods: bool


def environment_of(trial: Trial) -> str:
    """What a run will say of where the trial ran."""
    own = trial.harness.environment
    return f"Python {own.python_version} in {own.sandbox.name} (environment {own.hash})"


class ShippedTrials:
    """Trials for one environment, in a class as Dask would take tuples and lists apart."""

    def __init__(self, settings: Settings, protocol: str, trials: list[Trial]) -> None:
        self.settings, self.protocol = settings, protocol
        self.environment = environment_of(trials[0])
        self.orders = [
            Order(t.protocol, t.seed, list(t.answers), t.reorders, t.scores_methods) for t in trials
        ]
        self.identity = [(trial.identity, trial.answers) for trial in trials]


def run_trials_here(shipped: ShippedTrials) -> list[Tried]:
    environments, found = Environments(Store.at(shipped.settings), shipped.settings), []
    with closing(SandboxPool(1)) as pool:
        for order in shipped.orders:
            problem = order.protocol.problem
            harness = harness_for(problem, environments, Sandboxes(pool), shipped.protocol)
            trial = Trial(harness, *order)
            if (own := environment_of(trial)) != shipped.environment:
                raise SetupError(
                    f"A Dask worker has {own}, and this machine has {shipped.environment}. "
                    "Give both the same Python, packages and sandbox, or leave out --dask."
                )
            results = list(trial.complete().results.values())
            faults = trial.setup_fault, trial.reference_fault
            found.append(Tried(*faults, trial.reference, results, trial.tests_by_method))
    return found
