"""Run trials on a worker of a cluster. An evaluation has no flow, so this is no Prefect task."""

from contextlib import closing
from typing import Any, NamedTuple

from classmill.core.errors import SetupError
from classmill.core.settings import Settings
from classmill.environments.environment import Environments
from classmill.harness.kinds import harness_for
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.protocols import Strict
from classmill.scoring.trials import Trial
from classmill.store.store import Store

RESULTS = ("setup_fault", "reference_fault", "reference", "executions")


class Order(NamedTuple):
    """A trial without its harness."""

    protocol: Strict
    seed: int
    codes: list[str]
    shuffles: bool


def environment_of(trial: Trial) -> str:
    """What a run will say of where the trial ran."""
    own = trial.harness.environment
    return f"Python {own.python_version} in {own.sandbox.name} (environment {own.hash})"


class ShippedTrials:
    """Dask would take tuples and lists apart. All of them are for one environment."""

    def __init__(self, settings: Settings, protocol: str, trials: list[Trial]) -> None:
        self.settings, self.protocol = settings, protocol
        self.environment = environment_of(trials[0])
        self.orders = [Order(t.protocol, t.seed, list(t.codes), t.shuffles) for t in trials]
        self.identity = [(trial.identity, trial.codes) for trial in trials]


def run_trials_here(shipped: ShippedTrials) -> list[dict[str, Any]]:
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
            trial.executions = {code: trial.execute(code) for code in trial.begin()}
            found.append({name: getattr(trial, name) for name in RESULTS})
    return found
