"""Run the trials of an evaluation or a check on a Dask cluster that is already up."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.flows.workers import check_workers, connect
from classmill.scoring.trials import OnStep, Trial, TrialRunner, run_trials
from classmill.store.journal import Journal
from classmill.store.store import Store
from classmill.tasks.trials import ShippedTrials, Tried, environment_of, run_trials_here

# A task starts its sandboxes anew, and is all that a lost worker costs.
_TRIALS_OF_A_TASK = 8
_LOST = Tried("each Dask worker that tried it died", None, {}, [])


def trial_runner(
    address: str | None, store: Store, settings: Settings, protocol: str = "strict"
) -> TrialRunner:
    """What runs trials on the cluster at that address, or on this machine without one."""
    if not address:
        return run_trials
    # A folder must mean the same on the workers, whatever their working folder.
    settings = replace(settings, store=store.location)

    def run(
        trials: Sequence[Trial], _workers: int, journal: Journal, show: OnStep
    ) -> Generator[Trial, None, None]:
        if trials:
            with closing(connect(address)) as client:
                check_workers(client, address, None)
                yield from _on_cluster(client, _in_parts(trials), settings, protocol, journal, show)

    return run


def _in_parts(trials: Sequence[Trial]) -> list[list[Trial]]:
    alike = defaultdict(list)
    for trial in trials:
        alike[environment_of(trial), trial.seed].append(trial)
    size = _TRIALS_OF_A_TASK
    return [own[at : at + size] for own in alike.values() for at in range(0, len(own), size)]


def _on_cluster(
    client: Any,
    parts: list[list[Trial]],
    settings: Settings,
    protocol: str,
    journal: Journal,
    show: OnStep,
) -> Generator[Trial, None, None]:
    def remotely(shipped: ShippedTrials) -> list[Tried]:
        from distributed import KilledWorker

        try:
            return list(client.submit(run_trials_here, shipped, pure=False).result())
        except KilledWorker:
            return [_LOST] * len(shipped.orders)

    def is_final(results: list[Tried]) -> bool:
        statuses = (graded.verdict.status for one in results for graded in one.results)
        return "none" not in statuses and not any(one.setup_fault for one in results)

    def work(part: list[Trial]) -> list[Tried]:
        return journal.recall(
            remotely, ShippedTrials(settings, protocol, part), is_final=is_final, kind=list[Tried]
        )

    done, total = 0, sum(map(len, parts))
    try:
        for part, results in Fanned(work, parts, 2 * sum(client.nthreads().values()) + 2):
            yield from map(Tried.fill, results, part)
            show(done := done + len(part), total)
    finally:
        journal.save()
